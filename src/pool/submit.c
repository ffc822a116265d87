/*
 * Submitting a task. dispatch.h explains why a worker always comes to run it. The static functions
 * here need the submit queue's lock, and not the pool's.
 */
#include "pool/dispatch.h"
#include "pool/tracing.h"

#include <stdlib.h>

static bool is_full(lull_pool *pool)
{
    struct lull_submit_queue *submit_queue = &pool->submit_queue;
    if (submit_queue->submitted - submit_queue->dequeued >= pool->options.queue_capacity) {
        submit_queue->dequeued = LULL_GET(&pool->dequeued);
    }
    return submit_queue->submitted - submit_queue->dequeued >= pool->options.queue_capacity;
}

/* Checks that the pool can accept a task, and provides the memory for it. */
static int reserve_task(lull_pool *pool, lull_task **task)
{
    struct lull_submit_queue *submit_queue = &pool->submit_queue;
    if (lull_pool_is_closing(pool)) {
        return lull_fail(-ESHUTDOWN, "the pool is being destroyed");
    }
    if (is_full(pool)) {
        submit_queue->refused++;
        return lull_fail(-EAGAIN, "the pool's queue is full; see `queue_capacity`");
    }
    *task = (lull_task *)submit_queue->free_list;
    if (*task == NULL) {
        *task = malloc(sizeof **task);
        return *task != NULL ? 0 : lull_fail_memory();
    }
    submit_queue->free_list = submit_queue->free_list->newer;
    /* A worker was the last to write the next free task, so fetch its cache line early. */
    lull_prefetch_to_write(submit_queue->free_list);
    return 0;
}

static void append(lull_pool *pool, lull_task *task)
{
    struct lull_submit_queue *submit_queue = &pool->submit_queue;
    *submit_queue->end = &task->entry;
    submit_queue->end = &task->entry.newer;
    submit_queue->submitted++;
    if (task->entry.priority > LULL_GET(&pool->submitted_priority)) {
        LULL_SET(&pool->submitted_priority, task->entry.priority);
    }
}

int lull_pool_submit(lull_pool *pool, const lull_task_options *options, lull_task **out)
{
    if (lull_pool_is_inherited(pool)) {
        return lull_pool_fail_inherited();
    }
    lull_task_options copy;
    if (options == NULL || options->size != sizeof copy) {
        int result = lull_options_copy(&copy, sizeof copy, options, "lull_task_options");
        if (result < 0) {
            return result;
        }
        options = &copy;
    }
    if (options->run == NULL) {
        return lull_fail(-EINVAL, "a task needs a `run` function");
    }
    struct lull_task_trace *trace = lull_tracing() ? lull_task_trace_create(options) : NULL;
    uint64_t now = lull_now();
    lull_task *task = NULL;
    pthread_mutex_lock(&pool->submit_queue.mutex);
    int result = reserve_task(pool, &task);
    if (result == 0) {
        *task = (lull_task){.entry = {.priority = options->priority,
                                      .queued_at = now,
                                      .weight = options->weight != 0 ? options->weight : 1},
                            .run = options->run,
                            .cancelled = options->cancelled,
                            .arg = options->arg,
                            .pool = pool,
                            .trace = trace,
                            .base_priority = options->priority,
                            .has_handle = out != NULL};
        append(pool, task);
        if (out != NULL) {
            *out = task;
        }
    }
    bool must_dispatch = result == 0 && pool->submit_queue.needs_dispatch;
    pthread_mutex_unlock(&pool->submit_queue.mutex);
    if (must_dispatch) {
        lull_pool_lock(pool);
        lull_pool_dispatch(pool);
        lull_pool_unlock(pool);
    }
    if (result < 0) {
        free(trace);
    }
    return result;
}
