/*
 * The budget's control loop: it samples the process, has budget.h decide, and applies the result to
 * the throttle. Only the supervisor calls it.
 */
#ifndef LULL_POOL_CONTROLLER_H
#define LULL_POOL_CONTROLLER_H

#include <lull/pool.h>

/* Takes the first readings and sets the pool's worker limit. Returns NULL if out of memory. */
struct lull_controller *lull_controller_create(lull_pool *pool);

/* Call it without the pool's lock. NULL is ignored. */
void lull_controller_destroy(struct lull_controller *self);

/*
 * Takes a sample if one is due, and returns the time at which to call again. If the pool has no
 * work, it marks the supervisor as idle. The caller holds the pool's lock, which is dropped while
 * the kernel's figures are read.
 */
uint64_t lull_controller_tick(struct lull_controller *self);

#endif
