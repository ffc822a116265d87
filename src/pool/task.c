/* A task's life from when it leaves the queue until it has ended. */
#include "pool/task.h"

#include "pool/callback.h"
#include "pool/drain.h"
#include "pool/submit_queue.h"
#include "pool/throttle.h"
#include "pool/tracing.h"

enum lull_task_state lull_task_lock(lull_task *task)
{
    lull_pool_lock(task->pool);
    if (lull_task_state(task) == LULL_TASK_SUBMITTED) {
        lull_submit_queue_transfer(task->pool);
    }
    return lull_task_state(task);
}

void lull_task_update_priority(lull_task *task)
{
    int64_t priority = task->base_priority;
    if (task->waiters != 0) {
        priority = task->urgent_waiters != 0 ? LULL_PRIORITY_URGENT : LULL_PRIORITY_AWAITED;
    }
    if (lull_task_state(task) == LULL_TASK_QUEUED) {
        lull_queue_set_priority(&task->pool->queue, &task->entry, priority);
    }
}

static void begin(lull_task *task, enum lull_task_state state)
{
    lull_pool *pool = task->pool;
    LULL_SET(&task->state, state);
    LULL_SET(&pool->dequeued, LULL_GET(&pool->dequeued) + 1);
    pool->running++;
    if (pool->room.waiters != 0) {
        lull_pool_wake_drain_waiters(pool);
    }
}

static void end(lull_task *task, enum lull_task_state state)
{
    lull_pool *pool = task->pool;
    pool->running--;
    /* Pairs with the acquire in lull_task_state(). */
    atomic_store_explicit(&task->state, state, memory_order_release);
    if (task->waiters != 0) {
        lull_pool_wake_word_later(pool, lull_task_word(task));
    } else if (!task->has_handle) {
        lull_free_list_push(pool, task);
    }
    if (pool->drained.waiters != 0) {
        lull_pool_wake_drain_waiters(pool);
    }
}

void lull_task_run(lull_task *task, struct lull_worker *worker)
{
    lull_pool *pool = task->pool;
    begin(task, LULL_TASK_RUNNING);
    task->worker = worker;
    if (worker != NULL) {
        pool->running_weight += task->entry.weight;
    }
    if (task->exemptions != 0) {
        lull_throttle_set_exempt(task, true);
    }
    if (task->trace != NULL) {
        lull_task_trace_dequeue(task);
    }
    lull_pool_unlock(pool);
    if (task->trace != NULL) {
        lull_task_trace_start(task);
    }
    lull_task_call(task, task->run);
    if (task->trace != NULL) {
        lull_task_trace_finish(task, true);
    }
    lull_pool_lock(pool);
    if (task->exemptions != 0) {
        lull_throttle_set_exempt(task, false);
        if (worker != NULL) {
            worker->is_after_exempt_task = worker->task == task;
        }
    }
    if (worker != NULL) {
        pool->running_weight -= task->entry.weight;
    }
    task->worker = NULL;
    pool->completed++;
    end(task, LULL_TASK_COMPLETED);
}

void lull_task_discard(lull_task *task)
{
    lull_pool *pool = task->pool;
    lull_queue_remove(&pool->queue, &task->entry);
    begin(task, LULL_TASK_CANCELLING);
    LULL_SET(&task->must_return, true);
    lull_pool_unlock(pool);
    if (task->cancelled != NULL) {
        lull_task_call(task, task->cancelled);
    }
    if (task->trace != NULL) {
        lull_task_trace_finish(task, false);
    }
    lull_pool_lock(pool);
    pool->cancelled++;
    end(task, LULL_TASK_CANCELLED);
}
