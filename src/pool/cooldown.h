/*
 * Keeps waits that time out from defeating the budget and the worker limit.
 *
 * A wait for a task is normally urgent: the task starts without a permit, on an extra worker if
 * necessary, and is exempt. That is fair while the waiting thread leaves it its CPU. But after a
 * timeout the thread goes on, and so does the task. So an urgent wait that times out starts a
 * cooldown, during which only waits with over twice its timeout are urgent. Any other wait merely
 * puts its task first in line for a worker and a permit.
 *
 * A thread that keeps asking with one timeout therefore gets one urgent wait for each cooldown, and
 * a wait without a deadline is always urgent. The cooldown ends when the pool is back within its
 * limit and its budget, and enough time has passed to make the exempt CPU time negligible.
 *
 * A task that polls runs without a permit, and its worker has been replaced. Many such tasks would
 * take all the CPUs from the tasks that they wait for. Even one can use up the budget, so that its
 * child never gets a permit. So the workers' waits that are not urgent time out in turn, at a
 * limited rate, while the pool is out of budget or has more waiting workers than its limit.
 */
#ifndef LULL_POOL_COOLDOWN_H
#define LULL_POOL_COOLDOWN_H

#include "pool/state.h"

/* Whether a wait that may last for `timeout_ns` is urgent. */
static inline bool lull_cooldown_allows(const lull_pool *pool, uint64_t timeout_ns)
{
    return timeout_ns > pool->cooldown.timeout_ns;
}

/* Call it when an urgent wait has timed out, with the CPU time that was exempt meanwhile. */
void lull_cooldown_start(lull_task *task, uint64_t timeout_ns, uint64_t exempt_ns);

/*
 * Call it when a worker's wait that is not urgent has reached its deadline. Returns the time until
 * which the wait must go on, or 0. It takes the lock of the worker's pool, so hold none.
 */
uint64_t lull_cooldown_delay_timeout(struct lull_worker *worker);

/* Call it when a wait has lasted until the end of its task. */
void lull_cooldown_shorten(lull_task *task);

/* Ends the cooldown if it has served its purpose. Call it after each decision of the budget. */
void lull_cooldown_review(lull_pool *pool, uint64_t now);

#endif
