/* The pool's lock, and the wake-ups that wait for it. Checked by tests/models/relacy/pool.c. */
#include "pool/pool.h"

#include <string.h>

static void wake(struct lull_eventcount *sleepers)
{
    /* Orders the store of the condition before the load of the sleepers. */
    lull_fence();
    if (lull_eventcount_has_sleepers(sleepers)) {
        lull_eventcount_wake_all(sleepers);
    }
}

/* A thread that is woken under the lock is apt to displace its waker, and then wait for it. */
void lull_pool_wake_later(lull_pool *pool, struct lull_eventcount *sleepers)
{
    if (pool->wake_count < LULL_POOL_WAKES) {
        pool->wakes[pool->wake_count++] = sleepers;
    } else {
        wake(sleepers);
    }
}

void lull_pool_wake_now(lull_pool *pool)
{
    while (pool->wake_count != 0) {
        wake(pool->wakes[--pool->wake_count]);
    }
}

void lull_pool_unlock(lull_pool *pool)
{
    unsigned count = pool->wake_count;
    if (count == 0) {
        pthread_mutex_unlock(&pool->mutex);
        return;
    }
    struct lull_eventcount *wakes[LULL_POOL_WAKES];
    memcpy(wakes, pool->wakes, sizeof wakes);
    pool->wake_count = 0;
    pthread_mutex_unlock(&pool->mutex);
    for (unsigned index = 0; index < count; index++) {
        wake(wakes[index]);
    }
}
