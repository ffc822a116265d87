/*
 * lull_task_wait(). A thread that may wait for ever runs a queued task itself, if its stack has
 * room. Otherwise it blocks, and a worker runs the task. A worker that blocks here is replaced by
 * another, so a chain of tasks that wait for each other takes as many workers as it needs.
 */
#include "pool/callback.h"
#include "pool/cooldown.h"
#include "pool/dispatch.h"
#include "pool/task.h"
#include "pool/throttle.h"
#include "sync/word.h"

/* How long a task that only a new thread can run may stay queued while threads are refused. */
#define START_TIMEOUT_NS (100 * LULL_MS)

static bool has_ended(const lull_task *task)
{
    return lull_task_state(task) >= LULL_TASK_COMPLETED;
}

static bool is_queued(const lull_task *task)
{
    return lull_task_state(task) == LULL_TASK_QUEUED;
}

static int outcome(const lull_task *task)
{
    switch (lull_task_state(task)) {
    case LULL_TASK_COMPLETED:
        return 0;
    case LULL_TASK_CANCELLED:
        return lull_fail(-ECANCELED, "the task was cancelled before it started");
    default:
        return lull_fail(-ETIMEDOUT, "the deadline passed before the task ended");
    }
}

/* Counts the thread in or out as a waiter. `self` is its worker in this pool, or NULL. */
static void set_waiting(lull_task *task, struct lull_worker *self, bool is_urgent, bool begins)
{
    unsigned step = begins ? 1 : -1U;
    task->waiters += step;
    task->urgent_waiters += is_urgent ? step : 0;
    task->pool->waiting += self != NULL ? step : 0;
    /* A worker always gives up its permit, and passes on only an exemption that it has itself. */
    if (is_urgent || self != NULL) {
        lull_throttle_set_awaited(task, self, begins);
    }
    lull_task_update_priority(task);
}

/* Call it without the lock. Returns whether the task has ended. */
static bool wait_for_end(const lull_task *task, uint64_t deadline)
{
    struct lull_wait_options options = {.deadline = deadline, .site = (uintptr_t)wait_for_end};
    enum lull_task_state state = lull_task_state(task);
    while (state < LULL_TASK_COMPLETED &&
           lull_word_wait_with(lull_task_word(task), state, options) == 0) {
        state = lull_task_state(task);
    }
    return state >= LULL_TASK_COMPLETED;
}

/* Drops the lock while it waits. */
static void wait_unlocked(lull_task *task, uint64_t deadline, bool is_urgent)
{
    struct lull_worker *worker = lull_busy_worker();
    lull_pool_unlock_to_wait(task->pool);
    if (!wait_for_end(task, deadline) && !is_urgent && worker != NULL) {
        uint64_t turn = lull_cooldown_delay_timeout(worker);
        if (turn != 0) {
            wait_for_end(task, turn);
        }
    }
    lull_pool_lock_after_wait(task->pool);
}

/* Waits until the task leaves the queue. Returns false if the system keeps refusing a thread. */
static bool wait_for_start(lull_task *task)
{
    uint64_t failed_starts = 0;
    do {
        failed_starts = task->pool->failed_starts;
        wait_unlocked(task, lull_now() + START_TIMEOUT_NS, true);
    } while (is_queued(task) && task->pool->failed_starts == failed_starts);
    return !is_queued(task);
}

/* `lacks_stack` says that the thread would have run the task itself if its stack had room. */
static int wait_for_worker(lull_task *task, struct lull_worker *self, uint64_t deadline,
                           uint64_t timeout_ns, bool lacks_stack)
{
    lull_pool *pool = task->pool;
    bool is_worker = lull_pool_thread.worker != NULL; /* of any pool */
    if (is_worker && is_queued(task) && pool->waiting + LULL_EXTRA_WORKERS >= pool->slots) {
        return lull_set_error(
            -EAGAIN, "tasks are nested too deeply: %u workers are already waiting for tasks",
            pool->waiting);
    }
    uint64_t exempt_ns = pool->exempt_ns;
    bool is_urgent = lull_cooldown_allows(pool, timeout_ns);
    set_waiting(task, self, is_urgent, true);
    if (is_queued(task) || self != NULL) {
        lull_pool_dispatch(pool);
    }
    bool can_start = !lacks_stack || wait_for_start(task);
    if (can_start) {
        wait_unlocked(task, deadline, is_urgent);
    }
    set_waiting(task, self, is_urgent, false);
    if (!can_start) {
        return lull_fail(-EAGAIN, "tasks are nested too deeply for this thread's stack, and the "
                                  "system refuses the pool another thread");
    }
    if (has_ended(task)) {
        lull_cooldown_shorten(task);
    } else if (is_urgent) {
        lull_cooldown_start(task, timeout_ns, pool->exempt_ns - exempt_ns);
    }
    return outcome(task);
}

static int run_or_wait(lull_task *task, struct lull_worker *self, uint64_t deadline)
{
    lull_pool *pool = task->pool;
    uint64_t timeout_ns = deadline != LULL_FOREVER ? lull_sub_time(deadline, lull_now()) : deadline;
    bool may_run = deadline == LULL_FOREVER &&
                   (self != NULL || (pool->options.flags & LULL_POOL_WORKERS_ONLY) == 0);
    bool lacks_stack = may_run && !lull_task_fits_on_stack();
    lull_task_lock(task);
    if (is_queued(task) && lull_pool_is_closing(pool)) {
        /*
         * Do not wait for lull_pool_destroy() to discard the task. That call may be further up this
         * thread's stack, or be waiting for this thread.
         */
        lull_task_discard(task);
    } else if (is_queued(task) && may_run && !lacks_stack) {
        lull_queue_remove(&pool->queue, &task->entry);
        lull_task_run(task, self);
    }
    int result = has_ended(task) ? outcome(task)
                                 : wait_for_worker(task, self, deadline, timeout_ns, lacks_stack);
    lull_pool_unlock(pool);
    return result;
}

int lull_task_wait(lull_task *task, uint64_t deadline)
{
    if (lull_pool_is_inherited(task->pool)) {
        return lull_pool_fail_inherited();
    }
    if (deadline == 0 || has_ended(task)) {
        return outcome(task);
    }
    if (lull_in_callback()) {
        return lull_fail_in_callback();
    }
    if (lull_task_runs_here(task)) {
        return lull_fail(-EDEADLK,
                         "a wait for a task was made inside that task" LULL_OR_LEFT_CALLBACK);
    }
    struct lull_worker *self = lull_current_worker(task->pool);
    if (self != NULL && self->in_hook) {
        /* This very worker may be the one that would have to run the task. */
        return lull_fail(-EDEADLK, "a hook cannot wait for a task of its own pool");
    }
    return run_or_wait(task, self, deadline);
}
