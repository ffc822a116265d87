/* A task's life once it is in the queue, and the calls on its handle. */
#include "pool/pool.h"

#include "pool/record.h"

static enum lull_task_state state_of(const lull_task *task)
{
    /* Pairs with end(), so that a waiter who takes no lock sees what the task wrote. */
    return atomic_load_explicit(&task->state, memory_order_acquire);
}

static bool has_ended(void *task)
{
    return state_of(task) >= LULL_TASK_COMPLETED;
}

static struct lull_eventcount *ending_of(const lull_task *task)
{
    return &task->pool->endings[task->entry.order % LULL_POOL_ENDINGS];
}

static void begin(lull_task *task, enum lull_task_state state)
{
    lull_pool *pool = task->pool;
    atomic_store_explicit(&task->state, state, memory_order_relaxed);
    atomic_store_explicit(&pool->departures,
                          atomic_load_explicit(&pool->departures, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    pool->running++;
    if (pool->room_seekers != 0) {
        lull_pool_note_progress(pool);
    }
}

static void end(lull_task *task, enum lull_task_state state)
{
    lull_pool *pool = task->pool;
    pool->running--;
    /* Pairs with state_of(). */
    atomic_store_explicit(&task->state, state, memory_order_release);
    if (task->waiters != 0) {
        lull_pool_wake_later(pool, ending_of(task));
    } else if (!task->has_handle) {
        lull_intake_recycle(pool, task);
    }
    if (pool->drainers != 0) {
        lull_pool_note_progress(pool);
    }
}

static void call(lull_task *task, lull_task_fn callback)
{
    const struct lull_pool_frame *outer = lull_pool_frame;
    struct lull_pool_frame frame = {outer, task->pool, task, outer != NULL ? outer->worker : NULL};
    lull_pool_frame = &frame;
    callback(task, task->arg);
    lull_pool_frame = outer;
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
        lull_gate_exempt(task, true);
    }
    if (task->record != NULL) {
        lull_record_leave_queue(task);
    }
    lull_pool_unlock(pool);
    if (task->record != NULL) {
        lull_record_start(task);
    }
    call(task, task->run);
    if (task->record != NULL) {
        lull_record_finish(task, true);
    }
    lull_pool_lock(pool);
    if (task->exemptions != 0) {
        lull_gate_exempt(task, false);
        if (worker != NULL) {
            worker->is_on_errand = worker->task == task;
        }
    }
    if (worker != NULL) {
        pool->running_weight -= task->entry.weight;
    }
    task->worker = NULL;
    pool->completed++;
    end(task, LULL_TASK_COMPLETED);
}

void lull_task_drop(lull_task *task)
{
    lull_pool *pool = task->pool;
    begin(task, LULL_TASK_CANCELLING);
    atomic_store_explicit(&task->must_return, true, memory_order_relaxed);
    lull_pool_unlock(pool);
    if (task->cancelled != NULL) {
        call(task, task->cancelled);
    }
    if (task->record != NULL) {
        lull_record_finish(task, false);
    }
    lull_pool_lock(pool);
    pool->cancelled++;
    end(task, LULL_TASK_CANCELLED);
}

/* Takes the lock, and returns the task's state, which is then past LULL_TASK_ARRIVING. */
static enum lull_task_state lock_task(lull_task *task)
{
    lull_pool_lock(task->pool);
    if (state_of(task) == LULL_TASK_ARRIVING) {
        lull_intake_collect(task->pool);
    }
    return state_of(task);
}

/* Unlocks while it waits. `self` is the worker whose task this is, or NULL. */
static void sleep_until_ended(lull_task *task, struct lull_worker *self, uint64_t deadline)
{
    lull_pool *pool = task->pool;
    task->waiters++;
    lull_gate_await(task, self, true);
    if (state_of(task) == LULL_TASK_QUEUED) {
        lull_queue_set_rank(&pool->queue, &task->entry, LULL_RANK_URGENT);
        lull_pool_dispatch(pool);
    }
    struct lull_eventcount *ending = ending_of(task);
    lull_pool_unlock(pool);
    lull_wait_on(ending, has_ended, task, deadline);
    lull_pool_lock(pool);
    lull_gate_await(task, self, false);
    task->waiters--;
    if (task->waiters == 0 && state_of(task) == LULL_TASK_QUEUED &&
        pool->queue.urgent > pool->seeking) {
        /* No worker is on its way. An urgent task would pass the gate with nobody waiting. */
        lull_queue_set_rank(&pool->queue, &task->entry, task->priority);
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

static int see_to_end(lull_task *task, uint64_t deadline)
{
    lull_pool *pool = task->pool;
    bool is_queued = lock_task(task) == LULL_TASK_QUEUED;
    struct lull_worker *self = lull_own_worker(pool);
    if (is_queued && lull_pool_is_closing(pool)) {
        /* The thread that is dropping the queue may be this one, or be waiting for it. */
        lull_queue_remove(&pool->queue, &task->entry);
        lull_task_drop(task);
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
    const struct lull_worker *self = lull_own_worker(task->pool);
    if (deadline != 0 && self != NULL && self->in_hook) {
        /* The pool may be counting on this very worker to run it. */
        return lull_fail(-EDEADLK, "a hook cannot wait for a task of its own pool");
    }
    return deadline != 0 && !has_ended(task) ? see_to_end(task, deadline) : outcome(task);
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
    int result = 0;
    if (state == LULL_TASK_QUEUED) {
        /* Its `cancelled` may release the handle, and with it the last hold on the pool. */
        pool->references++;
        lull_queue_remove(&pool->queue, &task->entry);
        lull_task_drop(task);
        lull_pool_let_go(pool);
        return 0;
    }
    if (state == LULL_TASK_RUNNING) {
        atomic_store_explicit(&task->must_return, true, memory_order_relaxed);
        if (task->worker != NULL) {
            lull_gate_call_out(task->worker);
        }
        result = lull_fail(-EINPROGRESS, "the task is running, and has been asked to return");
    } else {
        result = fail_as_ended();
    }
    lull_pool_unlock(pool);
    return result;
}

int lull_task_set_priority(lull_task *task, int priority)
{
    if (lull_pool_is_inherited(task->pool)) {
        return lull_pool_fail_inherited();
    }
    enum lull_task_state state = lock_task(task);
    task->priority = priority;
    if (state == LULL_TASK_QUEUED && task->entry.rank != LULL_RANK_URGENT) {
        lull_queue_set_rank(&task->pool->queue, &task->entry, priority);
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
        lull_intake_recycle(pool, task);
    }
    lull_pool_let_go(pool);
}
