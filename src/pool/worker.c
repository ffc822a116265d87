/* A worker thread: it takes tasks from the queue and runs them, and exits after being idle. */
#include "pool/worker.h"

#include "pool/callback.h"
#include "pool/counters.h"
#include "pool/dispatch.h"
#include "pool/submit_queue.h"
#include "pool/task.h"
#include "pool/throttle.h"
#include "sys/thread.h"

#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    THREAD_NAME_BYTES = 16,
    /*
     * How many short waits a worker makes for more tasks before it becomes idle. While a worker is
     * idle, each submitter has to take the pool's lock.
     */
    BATCH_WAITS = 8
};

/* Makes the worker idle until it is woken. Returns false if it timed out and should exit. */
static bool wait_for_work(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    lull_throttle_release(worker);
    pool->active--;
    pool->searching--;
    worker->state = LULL_WORKER_IDLE;
    worker->next = pool->idle;
    pool->idle = worker;
    LULL_SET(&worker->may_continue, false);
    lull_pool_dispatch(pool);
    if (worker->state == LULL_WORKER_IDLE) {
        lull_worker_pause(worker);
    }
    if (worker->state == LULL_WORKER_ACTIVE) {
        return true;
    }
    struct lull_worker **link = &pool->idle;
    while (*link != worker) {
        link = &(*link)->next;
    }
    *link = worker->next;
    return false;
}

static lull_task *take_next(lull_pool *pool)
{
    /*
     * The queue needs the time only if it is about to bypass its oldest task. A worker beyond the
     * limit is there for an awaited task, so it passes 0, at which no task has aged.
     */
    bool may_age = pool->queue.heap[0] != pool->queue.oldest && pool->active <= pool->limit;
    uint64_t now = may_age ? lull_now() : 0;
    return (lull_task *)lull_queue_take(&pool->queue, now);
}

/* Counts the workers whose tasks are not exempt, whether they are running, paused or waiting. */
static unsigned count_background_workers(const lull_pool *pool)
{
    unsigned count = 0;
    for (unsigned number = 0; number < pool->slots_used; number++) {
        count += pool->workers[number].task != NULL && pool->workers[number].exemptions == 0;
    }
    return count;
}

/*
 * Takes the next urgent task. A stream of those could keep every worker from the rest of the queue
 * for ever, so if no other worker is serving the rest, an aged oldest task goes first. A task that
 * waits for its children holds no permit, so the permits alone would not limit how many such tasks
 * are started.
 */
static lull_task *take_urgent_or_starved(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    struct lull_queue_entry *oldest = pool->queue.oldest;
    if (worker->is_after_exempt_task && oldest->priority != LULL_PRIORITY_URGENT &&
        pool->allowed != 0 && pool->permits == worker->has_permit && pool->permit_waiters == NULL &&
        lull_now() >= oldest->queued_at + LULL_QUEUE_AGING_NS &&
        count_background_workers(pool) < pool->limit) {
        /* A permit is free and no worker waits for one, so this does not pause. */
        lull_throttle_acquire(worker);
        lull_queue_remove(&pool->queue, oldest);
        return (lull_task *)oldest;
    }
    return take_next(pool);
}

static void run_task(struct lull_worker *worker, lull_task *task)
{
    lull_pool *pool = worker->pool;
    if (worker->is_after_exempt_task && task->exemptions == 0) {
        lull_worker_account_cpu(worker);
        worker->is_after_exempt_task = false;
    }
    pool->searching--;
    worker->task = task;
    worker->slice_expired = false;
    worker->slices++;
    LULL_SET(&worker->check_pending, !worker->has_permit);
    if (lull_pool_next_is_awaited(pool)) {
        lull_pool_dispatch(pool);
    }
    lull_task_run(task, worker);
    worker->task = NULL;
    pool->searching++;
}

static void wait_for_batch(lull_pool *pool)
{
    lull_pool_unlock(pool);
    for (unsigned round = 0; round < BATCH_WAITS; round++) {
        lull_wait_for_batch();
    }
    lull_pool_lock(pool);
}

/* Returns when the pool is closing or the worker has been idle for too long. */
static void run_tasks(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    bool has_run = false;
    bool was_granted_permit = false;
    while (!lull_pool_is_closing(pool)) {
        bool has_new_permit = was_granted_permit && pool->permits <= pool->allowed;
        was_granted_permit = false;
        if (pool->queue.count == 0 && has_run && pool->drained.waiters == 0) {
            has_run = false;
            wait_for_batch(pool);
            continue;
        }
        if (LULL_GET(&pool->submitted_priority) > lull_queue_top_priority(&pool->queue)) {
            lull_submit_queue_transfer(pool);
        }
        if (pool->queue.urgent != 0) {
            run_task(worker, take_urgent_or_starved(worker));
        } else if (pool->queue.count == 0 || pool->active > lull_pool_limit_for_next(pool)) {
            if (!wait_for_work(worker)) {
                return;
            }
        } else if (has_new_permit || lull_throttle_acquire(worker)) {
            run_task(worker, take_next(pool));
            has_run = true;
        } else {
            /*
             * The worker has paused, so the queue may have changed. If it was granted a permit, it
             * may start one task without yielding again.
             */
            was_granted_permit = worker->has_permit;
        }
    }
    lull_throttle_release(worker);
    pool->active--;
    pool->searching--;
}

void *lull_worker_main(void *arg)
{
    struct lull_worker *worker = arg;
    lull_pool *pool = worker->pool;
    struct lull_trace_worker traced;
    lull_trace_worker_begin(&traced);
    pthread_sigmask(SIG_SETMASK, &pool->worker_signal_mask, NULL);
    char name[2 * THREAD_NAME_BYTES];
    (void)snprintf(name, sizeof name, "%s-%u", pool->name, worker->number);
    name[THREAD_NAME_BYTES - 1] = '\0';
    pthread_setname_np(pthread_self(), name);
    if (pool->options.nice > 0) {
        /*
         * A positive nice value is applied here, because the supervisor must get a CPU when it
         * needs one. On Linux, process 0 means the calling thread.
         */
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + pool->options.nice);
    }
    lull_pool_thread.worker = worker;
    lull_pool_lock(pool);
    worker->thread = lull_thread_id();
    worker->is_after_exempt_task = false;
    worker->cpu_ns = 0;
    worker->seen_cpu_ns = 0;
    lull_pool_unlock(pool);
    lull_worker_call_hook(worker, pool->options.on_start);

    lull_pool_lock(pool);
    run_tasks(worker);
    worker->state = LULL_WORKER_EXITING;
    lull_pool_unlock(pool);

    lull_worker_call_hook(worker, pool->options.on_stop);
    lull_pool_thread.worker = NULL;
    lull_pool_lock(pool);
    lull_worker_account_cpu(worker);
    worker->thread = 0;
    worker->state = LULL_WORKER_EXITED;
    lull_pool_wake_supervisor(pool);
    lull_pool_unlock(pool);
    lull_trace_worker_end(&traced);
    return NULL;
}
