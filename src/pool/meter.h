/* Samples the process, asks the budget, and sets the gate. For the supervisor's thread alone. */
#ifndef LULL_POOL_METER_H
#define LULL_POOL_METER_H

#include <lull/pool.h>

/* Takes the first readings, and sets the pool's limit. NULL if there is no memory. */
struct lull_meter *lull_meter_create(lull_pool *pool);

/* Without the pool's lock. NULL is allowed. */
void lull_meter_destroy(struct lull_meter *meter);

/*
 * Does whatever is due, and returns when to call again; with no work it lets the supervisor rest.
 * It needs the pool's lock, and unlocks while it reads the kernel's figures.
 */
uint64_t lull_meter_tick(struct lull_meter *meter);

#endif
