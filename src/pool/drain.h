/* Waiting until the pool is drained, or until its queue has room. */
#ifndef LULL_POOL_DRAIN_H
#define LULL_POOL_DRAIN_H

#include "pool/lock.h"

/* Wakes the threads whose condition is now true. Call it after a task has started or ended. */
void lull_pool_wake_drain_waiters(lull_pool *pool);

/* Waits, with the lock dropped, until no task is queued or running. */
void lull_pool_wait_until_drained(lull_pool *pool);

/* Returns -EDEADLK if the calling thread must not wait for the pool. It needs no lock. */
int lull_pool_check_may_block(const lull_pool *pool);

#endif
