/* Permits, checkpoints and exemptions. See throttle.h. */
#include "pool/throttle.h"

#include "clock/clock.h"
#include "pool/callback.h"
#include "pool/counters.h"
#include "pool/submit_queue.h"
#include "pool/tracing.h"

static bool may_continue(void *arg)
{
    const struct lull_worker *worker = arg;
    return LULL_GET(&worker->may_continue);
}

LULL_OUT_OF_LINE void lull_worker_pause(struct lull_worker *worker)
{
    /*
     * An on_pause hook that enters a native region returns before the region ends. Spill the task's
     * registers into this frame, which does not change during the pause, so that a garbage
     * collector finds them.
     */
    __builtin_unwind_init();
    lull_pool *pool = worker->pool;
    bool is_throttled = worker->awaits_permit;
    lull_pool_unlock(pool);
    uint64_t start = lull_now();
    lull_worker_call_hook(worker, pool->options.on_pause);
    if (is_throttled) {
        lull_park(&worker->eventcount, &worker->may_continue, LULL_FOREVER);
        lull_task_trace_pause(start);
    } else {
        lull_wait_on(&worker->eventcount, may_continue, worker,
                     lull_add_time(start, pool->options.idle_ns));
    }
    lull_worker_call_hook(worker, pool->options.on_resume);
    lull_pool_lock(pool);
}

static void grant(struct lull_worker *worker)
{
    worker->has_permit = true;
    worker->pool->permits++;
    if (!worker->was_preempted) {
        worker->slice_expired = false;
        worker->slices++;
    }
}

void lull_throttle_wake_waiter(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    if (!worker->awaits_permit) {
        return;
    }
    for (struct lull_worker **link = &pool->permit_waiters; *link != NULL; link = &(*link)->next) {
        if (*link == worker) {
            *link = worker->next;
            break;
        }
    }
    worker->awaits_permit = false;
    worker->was_preempted = false;
    if (worker->task != NULL) {
        pool->permit_waiters_with_task--;
    } else {
        pool->permit_waiters_without_task--;
        pool->searching++;
    }
    LULL_SET(&worker->may_continue, true);
    lull_pool_wake_later(pool, &worker->eventcount);
}

/* A worker without a task competes with the priority of the task that it would start. */
static int64_t priority_of(const struct lull_worker *worker)
{
    if (worker->task == NULL) {
        return lull_queue_top_priority(&worker->pool->queue);
    }
    return worker->task->waiters != 0 ? LULL_PRIORITY_AWAITED : worker->task->base_priority;
}

static struct lull_worker *choose_waiter(lull_pool *pool)
{
    struct lull_worker *best = pool->permit_waiters;
    if (best->was_preempted) {
        return best;
    }
    for (struct lull_worker *worker = best->next; worker != NULL; worker = worker->next) {
        best = priority_of(worker) > priority_of(best) ? worker : best;
    }
    if (best == pool->permit_waiters || ++pool->bypasses == LULL_QUEUE_AGING_PERIOD) {
        pool->bypasses = 0;
        return pool->permit_waiters;
    }
    return best;
}

static void grant_free_permits(lull_pool *pool)
{
    while (pool->permit_waiters != NULL && pool->permits < pool->allowed) {
        struct lull_worker *worker = choose_waiter(pool);
        grant(worker);
        lull_throttle_wake_waiter(worker);
    }
}

void lull_throttle_set_allowed(lull_pool *pool, unsigned allowed)
{
    pool->allowed = allowed;
    grant_free_permits(pool);
    for (unsigned number = 0; number < pool->slots_used; number++) {
        struct lull_worker *worker = &pool->workers[number];
        if (worker->has_permit &&
            (pool->permits > allowed || (worker->slice_expired && pool->permit_waiters != NULL))) {
            LULL_SET(&worker->check_pending, true);
        }
    }
}

void lull_throttle_release(struct lull_worker *worker)
{
    if (worker->has_permit) {
        worker->has_permit = false;
        worker->pool->permits--;
        grant_free_permits(worker->pool);
    }
}

/* Takes the worker's permit and lists it as a waiter. Preempted workers go before all others. */
static void add_waiter(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    worker->was_preempted = worker->has_permit && worker->task != NULL && !worker->slice_expired;
    pool->permits -= worker->has_permit;
    worker->has_permit = false;
    struct lull_worker **link = &pool->permit_waiters;
    while (*link != NULL && (!worker->was_preempted || (*link)->was_preempted)) {
        link = &(*link)->next;
    }
    worker->next = *link;
    *link = worker;
    worker->awaits_permit = true;
    if (worker->task != NULL) {
        pool->permit_waiters_with_task++;
    } else {
        pool->permit_waiters_without_task++;
        pool->searching--;
    }
    LULL_SET(&worker->may_continue, false);
}

bool lull_throttle_acquire(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    if (!worker->has_permit && pool->permits < pool->allowed) {
        grant(worker);
        return true;
    }
    /*
     * A worker between tasks yields its permit only to a paused task. Yielding to another worker
     * without a task would gain nothing.
     */
    bool must_yield = worker->task != NULL ? worker->slice_expired && pool->permit_waiters != NULL
                                           : pool->permit_waiters_with_task != 0;
    if (worker->has_permit && pool->permits <= pool->allowed && !must_yield) {
        return true;
    }
    if (worker->task == NULL) {
        /* A task that was just submitted may have a higher priority than a paused one. */
        lull_submit_queue_transfer(pool);
    }
    add_waiter(worker);
    grant_free_permits(pool);
    if (worker->has_permit) {
        return true;
    }
    pool->pauses++;
    lull_worker_pause(worker);
    return false;
}

/* The slow path of a checkpoint. It takes the pool's lock. */
static LULL_OUT_OF_LINE void check_throttle(lull_task *task, struct lull_worker *worker)
{
    lull_pool *pool = task->pool;
    int saved_errno = errno;
    lull_pool_lock(pool);
    while (worker->exemptions == 0 && !lull_task_must_return(task)) {
        LULL_SET(&worker->check_pending, false);
        if (lull_throttle_acquire(worker) || worker->has_permit) {
            break;
        }
    }
    if (!worker->has_permit) {
        /*
         * The next checkpoint must acquire a permit, unless the worker is exempt. This matters if
         * the task was cancelled while it ran inside another, which goes on.
         */
        LULL_SET(&worker->check_pending, worker->exemptions == 0);
    }
    lull_pool_unlock(pool);
    errno = saved_errno;
}

int lull_task_checkpoint(lull_task *task)
{
    struct lull_worker *worker = lull_pool_thread.task == task ? task->worker : NULL;
    if (worker != NULL && LULL_UNLIKELY(LULL_GET(&worker->check_pending)) && !lull_in_callback() &&
        !worker->in_hook && !lull_pool_is_inherited(task->pool)) {
        check_throttle(task, worker);
    }
    return lull_task_must_return(task) ? lull_fail(-ECANCELED, "the task has been asked to return")
                                       : 0;
}

/* Increments or decrements the count. Returns whether it changed from zero or to zero. */
static bool count_crosses_zero(unsigned *count, bool up)
{
    *count = up ? *count + 1 : *count - 1;
    return *count == (up ? 1 : 0);
}

void lull_throttle_set_exempt(lull_task *task, bool exempt)
{
    while (task != NULL && task->worker != NULL) {
        struct lull_worker *worker = task->worker;
        lull_worker_account_cpu(worker);
        if (!count_crosses_zero(&worker->exemptions, exempt)) {
            return;
        }
        if (exempt) {
            worker->is_after_exempt_task = false;
            lull_throttle_release(worker);
            lull_throttle_wake_waiter(worker);
        } else {
            LULL_SET(&worker->check_pending, true);
        }
        task = worker->awaited;
        if (task != NULL && !count_crosses_zero(&task->exemptions, exempt)) {
            return;
        }
    }
}

void lull_throttle_set_awaited(lull_task *task, struct lull_worker *waiter, bool begins)
{
    if (waiter != NULL) {
        /*
         * If tasks wait for each other in a cycle, the exemption must not propagate back to this
         * worker.
         */
        waiter->awaited = NULL;
    }
    if ((waiter == NULL || waiter->exemptions != 0) &&
        count_crosses_zero(&task->exemptions, begins)) {
        lull_throttle_set_exempt(task, begins);
    }
    if (waiter != NULL) {
        waiter->awaited = begins ? task : NULL;
        /* Give up the permit, since the awaited task may be paused for lack of one. */
        lull_throttle_release(waiter);
        LULL_SET(&waiter->check_pending, true);
    }
}
