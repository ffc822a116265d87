/* Wakes idle workers and requests new ones. See dispatch.h. */
#include "pool/dispatch.h"

#include "pool/callback.h"
#include "pool/submit_queue.h"
#include "pool/throttle.h"

void lull_pool_wake_supervisor(lull_pool *pool)
{
    pool->supervisor_is_idle = false;
    LULL_SET(&pool->supervisor_notified, true);
    lull_pool_wake_later(pool, &pool->supervisor_eventcount);
}

static bool request_thread(lull_pool *pool)
{
    unsigned slots = (unsigned)lull_min(
        lull_pool_max_workers(pool) + LULL_EXTRA_WORKERS + pool->waiting, pool->slots);
    for (unsigned number = 0; number < slots && !pool->start_failed; number++) {
        if (number == pool->slots_used) {
            pool->workers[pool->slots_used++] =
                (struct lull_worker){.pool = pool, .number = number};
        }
        if (pool->workers[number].state == LULL_WORKER_UNUSED) {
            pool->workers[number].state = LULL_WORKER_REQUESTED;
            lull_pool_wake_supervisor(pool);
            return true;
        }
    }
    return false;
}

/*
 * Wakes an idle worker, or else requests a new one. Returns false if neither is possible. The idle
 * worker that ran last is woken first, so that the others can time out and exit.
 */
static bool activate_worker(lull_pool *pool)
{
    struct lull_worker *worker = pool->idle;
    if (worker != NULL) {
        pool->idle = worker->next;
        worker->state = LULL_WORKER_ACTIVE;
        LULL_SET(&worker->may_continue, true);
        lull_pool_wake_later(pool, &worker->eventcount);
    } else if (!request_thread(pool)) {
        return false;
    }
    pool->active++;
    pool->searching++;
    return true;
}

/* An urgent task needs no permit, so a worker that waits for one without a task can run it. */
static bool activate_for_urgent(lull_pool *pool)
{
    for (struct lull_worker *worker = pool->permit_waiters; worker != NULL; worker = worker->next) {
        if (worker->task == NULL) {
            lull_throttle_wake_waiter(worker);
            return true;
        }
    }
    return activate_worker(pool);
}

/* Whether a queued task has no worker yet, and the unfinished weight calls for another. */
static bool needs_worker(const lull_pool *pool)
{
    if (pool->active >= lull_pool_limit_for_next(pool) ||
        pool->queue.count <= pool->searching + pool->permit_waiters_without_task) {
        return false;
    }
    uint64_t weight = pool->queue.weight + pool->running_weight;
    return lull_pool_next_is_awaited(pool) ||
           (weight - 1) / pool->options.worker_weight >= pool->active;
}

void lull_pool_dispatch(lull_pool *pool)
{
    if (lull_pool_is_closing(pool)) {
        return;
    }
    bool needs_dispatch = pool->active < pool->limit;
    lull_submit_queue_transfer_and_set(pool, needs_dispatch);
    while (pool->queue.urgent > pool->searching && activate_for_urgent(pool)) {
    }
    while (needs_worker(pool) && activate_worker(pool)) {
    }
    if (needs_dispatch && pool->active >= pool->limit) {
        lull_submit_queue_transfer_and_set(pool, false);
    }
    if (pool->supervisor_is_idle && pool->active != 0) {
        lull_pool_wake_supervisor(pool);
    }
}

/* Call it with no lock held. */
static void set_waiting_in_own_pool(const lull_pool *awaited, bool begins)
{
    struct lull_worker *self = lull_busy_worker();
    if (self == NULL || self->pool == awaited) {
        return;
    }
    lull_pool *pool = self->pool;
    lull_pool_lock(pool);
    pool->waiting += begins ? 1 : -1U;
    if (begins) {
        lull_throttle_release(self);
        LULL_SET(&self->check_pending, true);
        lull_pool_dispatch(pool);
    }
    lull_pool_unlock(pool);
}

void lull_pool_unlock_to_wait(lull_pool *pool)
{
    lull_pool_unlock(pool);
    set_waiting_in_own_pool(pool, true);
}

void lull_pool_lock_after_wait(lull_pool *pool)
{
    set_waiting_in_own_pool(pool, false);
    lull_pool_lock(pool);
}

void lull_pool_wake_all_workers(lull_pool *pool)
{
    while (pool->idle != NULL) {
        activate_worker(pool);
    }
    while (pool->permit_waiters != NULL) {
        lull_throttle_wake_waiter(pool->permit_waiters);
    }
}
