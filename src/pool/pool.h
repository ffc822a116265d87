/* A pool's lifetime. Its memory lasts until it is destroyed and every task handle is released. */
#ifndef LULL_POOL_POOL_H
#define LULL_POOL_POOL_H

#include <lull/pool.h>

/* Drops one reference and unlocks the pool. Dropping the last reference frees it. */
void lull_pool_unlock_and_unref(lull_pool *pool);

#endif
