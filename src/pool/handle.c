/* The public calls on a task's handle: waiting, cancelling, setting the priority and releasing. */
#include "pool/callback.h"
#include "pool/dispatch.h"
#include "pool/pool.h"
#include "pool/submit_queue.h"
#include "pool/task.h"
#include "pool/throttle.h"

static enum lull_task_state state_of(const lull_task *task)
{
    /*
     * Pairs with the release in task.c's end(), so that a waiter that takes no lock sees what the
     * task wrote.
     */
    return atomic_load_explicit(&task->state, memory_order_acquire);
}

static bool has_ended(void *task)
{
    return state_of(task) >= LULL_TASK_COMPLETED;
}

/* Takes the pool's lock and returns the task's state, which is never LULL_TASK_SUBMITTED. */
static enum lull_task_state lock_task(lull_task *task)
{
    lull_pool_lock(task->pool);
    if (state_of(task) == LULL_TASK_SUBMITTED) {
        lull_submit_queue_transfer(task->pool);
    }
    return state_of(task);
}

/* Drops the lock while it waits. `self` is the calling thread's worker in this pool, or NULL. */
static void sleep_until_ended(lull_task *task, struct lull_worker *self, uint64_t deadline)
{
    lull_pool *pool = task->pool;
    task->waiters++;
    lull_throttle_set_awaited(task, self, true);
    if (state_of(task) == LULL_TASK_QUEUED) {
        lull_queue_set_priority(&pool->queue, &task->entry, LULL_PRIORITY_URGENT);
        lull_pool_dispatch(pool);
    }
    struct lull_eventcount *eventcount = lull_task_eventcount(task);
    lull_pool_unlock(pool);
    lull_wait_on(eventcount, has_ended, task, deadline);
    lull_pool_lock(pool);
    lull_throttle_set_awaited(task, self, false);
    task->waiters--;
    if (task->waiters == 0 && state_of(task) == LULL_TASK_QUEUED &&
        pool->queue.urgent > pool->searching) {
        /*
         * No worker is about to take the task. If it stayed urgent, it would bypass the throttle
         * although nobody waits for it any more.
         */
        lull_queue_set_priority(&pool->queue, &task->entry, task->base_priority);
    }
}

static int outcome(const lull_task *task)
{
    switch (state_of(task)) {
    case LULL_TASK_COMPLETED:
        return 0;
    case LULL_TASK_CANCELLED:
        return lull_fail(-ECANCELED, "the task was cancelled before it started");
    default:
        return lull_fail(-ETIMEDOUT, "the deadline passed before the task ended");
    }
}

static int run_or_wait(lull_task *task, uint64_t deadline)
{
    lull_pool *pool = task->pool;
    bool is_queued = lock_task(task) == LULL_TASK_QUEUED;
    struct lull_worker *self = lull_current_worker(pool);
    if (is_queued && lull_pool_is_closing(pool)) {
        /*
         * Do not wait for lull_pool_destroy() to discard the task. That call may be further up this
         * thread's stack, or be waiting for this thread.
         */
        lull_task_discard(task);
    } else if (is_queued && deadline == LULL_FOREVER &&
               (self != NULL || (pool->options.flags & LULL_POOL_WORKERS_ONLY) == 0)) {
        lull_queue_remove(&pool->queue, &task->entry);
        lull_task_run(task, self);
    } else if (!has_ended(task)) {
        sleep_until_ended(task, self, deadline);
    }
    int result = outcome(task);
    lull_pool_unlock(pool);
    return result;
}

int lull_task_wait(lull_task *task, uint64_t deadline)
{
    if (lull_pool_is_inherited(task->pool)) {
        return lull_pool_fail_inherited();
    }
    if (lull_would_deadlock(deadline)) {
        return lull_fail_in_callback();
    }
    if (deadline != 0 && lull_task_runs_here(task)) {
        return lull_fail(-EDEADLK, "a task cannot wait for itself, or for one that waits for it");
    }
    const struct lull_worker *self = lull_current_worker(task->pool);
    if (deadline != 0 && self != NULL && self->in_hook) {
        /* This very worker may be the one that would have to run the task. */
        return lull_fail(-EDEADLK, "a hook cannot wait for a task of its own pool");
    }
    return deadline != 0 && !has_ended(task) ? run_or_wait(task, deadline) : outcome(task);
}

static int fail_as_ended(void)
{
    return lull_fail(-EALREADY, "the task has already ended or been cancelled");
}

int lull_task_cancel(lull_task *task)
{
    lull_pool *pool = task->pool;
    if (lull_pool_is_inherited(pool)) {
        return lull_pool_fail_inherited();
    }
    enum lull_task_state state = lock_task(task);
    if (state == LULL_TASK_QUEUED) {
        /* Hold a reference: `cancelled` may release the handle, which may be the last one. */
        pool->references++;
        lull_task_discard(task);
        lull_pool_unlock_and_unref(pool);
        return 0;
    }
    if (state == LULL_TASK_RUNNING) {
        LULL_SET(&task->must_return, true);
        if (task->worker != NULL) {
            lull_throttle_wake_waiter(task->worker);
        }
    }
    lull_pool_unlock(pool);
    return state == LULL_TASK_RUNNING
               ? lull_fail(-EINPROGRESS, "the task is running, and has been asked to return")
               : fail_as_ended();
}

int lull_task_set_priority(lull_task *task, int priority)
{
    if (lull_pool_is_inherited(task->pool)) {
        return lull_pool_fail_inherited();
    }
    enum lull_task_state state = lock_task(task);
    task->base_priority = priority;
    if (state == LULL_TASK_QUEUED && task->entry.priority != LULL_PRIORITY_URGENT) {
        lull_queue_set_priority(&task->pool->queue, &task->entry, priority);
    }
    lull_pool_unlock(task->pool);
    return state <= LULL_TASK_RUNNING ? 0 : fail_as_ended();
}

void lull_task_release(lull_task *task)
{
    if (task == NULL || lull_pool_is_inherited(task->pool)) {
        return;
    }
    lull_pool *pool = task->pool;
    lock_task(task);
    task->has_handle = false;
    if (has_ended(task)) {
        lull_free_list_push(pool, task);
    }
    lull_pool_unlock_and_unref(pool);
}
