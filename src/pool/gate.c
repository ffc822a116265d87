/*
 * The gate holds the workers to the number that the budget allows. A worker needs a permit to start
 * a task or to pass a checkpoint, and stands in a line for one. Nobody loses a permit unasked, so a
 * task that never reaches a checkpoint goes on counting, and no other runs in its place.
 *
 * Long tasks take turns. One that the budget has cut off in mid-turn goes on first. Otherwise the
 * highest priority does, and now and then the head of the line, as in the queue.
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
    worker->pool->permits++;
    if (!worker->is_in_mid_turn) {
        worker->turn_is_over = false;
        worker->turns++;
    }
}

void lull_gate_call_out(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    if (!worker->in_line) {
        return;
    }
    for (struct lull_worker **link = &pool->line; *link != NULL; link = &(*link)->next) {
        if (*link == worker) {
            *link = worker->next;
            break;
        }
    }
    worker->in_line = false;
    worker->is_in_mid_turn = false;
    if (worker->task != NULL) {
        pool->lined_with_task--;
    } else {
        pool->lined_without_task--;
        pool->seeking++;
    }
    atomic_store_explicit(&worker->may_go, true, memory_order_relaxed);
    lull_pool_wake_later(pool, &worker->sleepers);
}

static int64_t rank_of(const struct lull_worker *worker)
{
    return worker->task != NULL ? worker->task->priority
                                : lull_queue_top_rank(&worker->pool->queue);
}

static struct lull_worker *choose(lull_pool *pool)
{
    struct lull_worker *best = pool->line;
    if (best->is_in_mid_turn) {
        return best;
    }
    for (struct lull_worker *worker = best->next; worker != NULL; worker = worker->next) {
        best = rank_of(worker) > rank_of(best) ? worker : best;
    }
    if (best == pool->line || ++pool->overtakings == LULL_QUEUE_TURNS) {
        pool->overtakings = 0;
        return pool->line;
    }
    return best;
}

static void admit(lull_pool *pool)
{
    while (pool->line != NULL && pool->permits < pool->allowed) {
        struct lull_worker *worker = choose(pool);
        grant(worker);
        lull_gate_call_out(worker);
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

static void join_line(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    worker->is_in_mid_turn = worker->has_permit && worker->task != NULL && !worker->turn_is_over;
    pool->permits -= worker->has_permit;
    worker->has_permit = false;
    struct lull_worker **link = &pool->line;
    while (*link != NULL && (!worker->is_in_mid_turn || (*link)->is_in_mid_turn)) {
        link = &(*link)->next;
    }
    worker->next = *link;
    *link = worker;
    worker->in_line = true;
    if (worker->task != NULL) {
        pool->lined_with_task++;
    } else {
        pool->lined_without_task++;
        pool->seeking--;
    }
    atomic_store_explicit(&worker->may_go, false, memory_order_relaxed);
}

bool lull_gate_pass(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    if (!worker->has_permit && pool->permits < pool->allowed) {
        grant(worker);
        return true;
    }
    /* Between two tasks, a worker has nothing to gain from changing places with its like. */
    bool owes_turn = worker->task != NULL ? worker->turn_is_over && pool->line != NULL
                                          : pool->lined_with_task != 0;
    if (worker->has_permit && pool->permits <= pool->allowed && !owes_turn) {
        return true;
    }
    if (worker->task == NULL) {
        /* What has just arrived may outrank a paused task. */
        lull_intake_collect(pool);
    }
    join_line(worker);
    admit(pool);
    if (worker->has_permit) {
        return true;
    }
    pool->pauses++;
    lull_worker_pause(worker);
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
        !lull_in_callback() && !worker->in_hook && !lull_pool_is_inherited(task->pool)) {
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
            worker->is_on_errand = false;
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
    if (waiter != NULL) {
        /* Where tasks wait for each other in a ring, the change must not come round to here. */
        waiter->awaited = NULL;
    }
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
