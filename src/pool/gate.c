/*
 * The gate holds the workers to the number that the budget allows. A worker needs a permit to start
 * a task or to pass a checkpoint, and stands in a line for one. Nobody loses a permit unasked, so a
 * task that never reaches a checkpoint goes on counting, and no other runs in its place.
 *
 * A task that the application waits for needs no permit, and neither does any that it waits for.
 */
#include "pool/pool.h"

static void set_heed(struct lull_worker *worker, bool must_heed)
{
    atomic_store_explicit(&worker->must_heed, must_heed, memory_order_relaxed);
}

static void grant(struct lull_worker *worker)
{
    worker->has_permit = true;
    worker->turn_is_over = false;
    worker->turns++;
    worker->pool->permits++;
}

void lull_gate_call_out(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    if (!worker->in_line) {
        return;
    }
    struct lull_worker **link = &pool->line;
    while (*link != worker) {
        link = &(*link)->next;
    }
    *link = worker->next;
    worker->in_line = false;
    if (worker->has_task) {
        pool->lined_with_task--;
    } else {
        pool->lined_without_task--;
        pool->seeking++;
    }
    atomic_store_explicit(&worker->may_go, true, memory_order_relaxed);
    lull_pool_wake_later(pool, &worker->sleepers);
}

static void admit(lull_pool *pool)
{
    while (pool->line != NULL && pool->permits < pool->allowed) {
        grant(pool->line);
        lull_gate_call_out(pool->line);
    }
}

void lull_gate_set(lull_pool *pool, unsigned allowed)
{
    pool->allowed = allowed;
    admit(pool);
    for (unsigned number = 0; number < pool->slots_used; number++) {
        struct lull_worker *worker = &pool->workers[number];
        if (worker->has_permit &&
            (pool->permits > allowed || (worker->turn_is_over && pool->line != NULL))) {
            set_heed(worker, true);
        }
    }
}

void lull_gate_leave(struct lull_worker *worker)
{
    if (worker->has_permit) {
        worker->has_permit = false;
        worker->pool->permits--;
        admit(worker->pool);
    }
}

static void stand_in_line(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    struct lull_worker **link = &pool->line;
    while (*link != NULL) {
        link = &(*link)->next;
    }
    *link = worker;
    worker->next = NULL;
    worker->in_line = true;
    if (worker->has_task) {
        pool->lined_with_task++;
    } else {
        pool->lined_without_task++;
        pool->seeking--;
    }
    pool->pauses++;
    atomic_store_explicit(&worker->may_go, false, memory_order_relaxed);
    lull_worker_pause(worker);
}

bool lull_gate_pass(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    /* A long task takes turns with the line, and a new one lets those that have begun go first. */
    bool owes_turn =
        worker->has_task ? worker->turn_is_over && pool->line != NULL : pool->lined_with_task != 0;
    if (pool->permits > pool->allowed || owes_turn) {
        lull_gate_leave(worker);
    }
    if (!worker->has_permit && pool->permits < pool->allowed) {
        grant(worker);
    }
    if (worker->has_permit) {
        return true;
    }
    stand_in_line(worker);
    return false;
}

static LULL_OUT_OF_LINE void heed(lull_task *task, struct lull_worker *worker)
{
    lull_pool *pool = task->pool;
    int saved_errno = errno;
    lull_pool_lock(pool);
    while (worker->exemptions == 0 && !lull_task_must_return(task)) {
        set_heed(worker, false);
        if (lull_gate_pass(worker) || worker->has_permit) {
            break;
        }
    }
    if (!worker->has_permit) {
        /* A cancelled task may have been running inside another, which goes on. */
        set_heed(worker, worker->exemptions == 0);
    }
    lull_pool_unlock(pool);
    errno = saved_errno;
}

int lull_task_checkpoint(lull_task *task)
{
    const struct lull_pool_frame *frame = lull_pool_frame;
    struct lull_worker *worker = frame != NULL && frame->task == task ? task->worker : NULL;
    if (worker != NULL &&
        LULL_UNLIKELY(atomic_load_explicit(&worker->must_heed, memory_order_relaxed)) &&
        !lull_in_callback() && !worker->in_hook) {
        heed(task, worker);
    }
    return lull_task_must_return(task) ? lull_fail(-ECANCELED, "the task has been asked to return")
                                       : 0;
}

/* Adds or takes one, and returns whether that crossed zero. */
static bool step(unsigned *count, bool up)
{
    *count = up ? *count + 1 : *count - 1;
    return *count == (up ? 1 : 0);
}

void lull_gate_exempt(lull_task *task, bool exempt)
{
    while (task != NULL && task->worker != NULL) {
        struct lull_worker *worker = task->worker;
        lull_worker_settle(worker);
        if (!step(&worker->exemptions, exempt)) {
            return;
        }
        if (exempt) {
            lull_gate_leave(worker);
            lull_gate_call_out(worker);
        } else {
            set_heed(worker, true);
        }
        task = worker->awaited;
        if (task != NULL && !step(&task->exemptions, exempt)) {
            return;
        }
    }
}

void lull_gate_await(lull_task *task, struct lull_worker *waiter, bool begins)
{
    if ((waiter == NULL || waiter->exemptions != 0) && step(&task->exemptions, begins)) {
        lull_gate_exempt(task, begins);
    }
    if (waiter != NULL) {
        waiter->awaited = begins ? task : NULL;
        /* The task that it waits for may be in the line. */
        lull_gate_leave(waiter);
        set_heed(waiter, true);
    }
}
