/*
 * The throttle limits the running workers to the number that the budget allows. A worker needs a
 * permit to start a task or to pass a checkpoint, and pauses in a list of waiters until it gets
 * one. A permit is never revoked; its holder gives it up. So a task that never reaches a checkpoint
 * keeps its permit, and no other runs in its place.
 *
 * Long tasks share the permits in time slices. A task that the budget preempted before the end of
 * its slice continues first. Otherwise the highest priority does, except that the first waiter is
 * chosen now and then, as with the queue's aging.
 *
 * A task that the application waits for is exempt: it needs no permit. So is any task that an
 * exempt task waits for. cooldown.h limits this for waits that time out.
 */
#ifndef LULL_POOL_THROTTLE_H
#define LULL_POOL_THROTTLE_H

#include "pool/lock.h"

/* Sets the number of permits. Workers that must give theirs up do so at their next checkpoint. */
void lull_throttle_set_allowed(lull_pool *pool, unsigned allowed);

/*
 * Returns true if the worker may go on at once. Returns false after pausing it, with the lock
 * dropped meanwhile; the worker may then have a permit or not.
 */
bool lull_throttle_acquire(struct lull_worker *worker);

/* Gives up the worker's permit, if it has one. */
void lull_throttle_release(struct lull_worker *worker);

/* Ends the worker's wait for a permit, if it is in one. This does not grant it a permit. */
void lull_throttle_wake_waiter(struct lull_worker *worker);

/*
 * Call it when an exempt task starts or ends. The change propagates to the tasks that its worker
 * waits for.
 */
void lull_throttle_set_exempt(lull_task *task, bool exempt);

/*
 * Call it when a wait for `task` begins or ends. `waiter` is the calling thread's worker in this
 * pool, or NULL.
 */
void lull_throttle_set_awaited(lull_task *task, struct lull_worker *waiter, bool begins);

/*
 * Waits, between the on_pause and on_resume hooks and with the lock dropped, until the worker may
 * continue. If it is waiting for work and not for a permit, the wait also ends after `idle_ns`.
 */
void lull_worker_pause(struct lull_worker *worker);

#endif
