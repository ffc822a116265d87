/*
 * Activates as many workers as the queued tasks need. This is why no task is left in a queue with
 * nobody to run it:
 *
 * A worker is active from when it is woken until it finds nothing to do. lull_pool_dispatch()
 * empties the submit queue and, under that queue's lock, leaves `needs_dispatch` set if fewer
 * workers are active than the limit. A submitter that finds the flag set dispatches. A submitter
 * that finds it clear knows that some worker is active. Every worker dispatches after it has become
 * idle, which activates it again if a task has arrived.
 */
#ifndef LULL_POOL_DISPATCH_H
#define LULL_POOL_DISPATCH_H

#include "pool/lock.h"

static inline bool lull_pool_next_is_awaited(const lull_pool *pool)
{
    return lull_queue_top_priority(&pool->queue) >= LULL_PRIORITY_AWAITED;
}

/*
 * The most workers that may be active if the next task is to start without being urgent. Workers
 * that wait for tasks do not count against an awaited task, which could otherwise never start.
 */
static inline unsigned lull_pool_limit_for_next(const lull_pool *pool)
{
    return pool->limit +
           (pool->waiting != 0 && lull_pool_next_is_awaited(pool) ? pool->waiting : 0);
}

void lull_pool_dispatch(lull_pool *pool);

/*
 * Call these around a wait for `pool` or for one of its tasks. If the calling thread is running a
 * task as a worker of another pool, that pool counts it as waiting meanwhile, because what it waits
 * for may in turn need a worker or a permit there. They never hold both pools' locks.
 */
void lull_pool_unlock_to_wait(lull_pool *pool);
void lull_pool_lock_after_wait(lull_pool *pool);

/* Ends every worker's wait for work or for a permit, so that it sees that the pool is closing. */
void lull_pool_wake_all_workers(lull_pool *pool);

void lull_pool_wake_supervisor(lull_pool *pool);

#endif
