/* Checks that no wake-up is lost when src/pool/lock.c defers it until the pool is unlocked. */
#include "pool/lock.h"

#include "check.h"

#include <stdlib.h>

enum {
    SLEEPERS = 2
};

static struct {
    lull_pool pool;
    struct lull_eventcount eventcounts[SLEEPERS];
    atomic_bool may_continue[SLEEPERS];
} * shared;

static void begin(void)
{
    shared = calloc(1, sizeof *shared);
}

static void end(void)
{
    free(shared);
}

static void release(int index)
{
    lull_pool_lock(&shared->pool);
    atomic_store_explicit(&shared->may_continue[index], true, memory_order_relaxed);
    lull_pool_wake_later(&shared->pool, &shared->eventcounts[index]);
    lull_pool_unlock(&shared->pool);
}

static void release_first(void)
{
    release(0);
}

static void sleep_first(void)
{
    lull_park(&shared->eventcounts[0], &shared->may_continue[0], LULL_FOREVER);
    release(1);
}

static void sleep_second(void)
{
    lull_park(&shared->eventcounts[1], &shared->may_continue[1], LULL_FOREVER);
}

const struct check pool_checks[] = {{"pool/deferred wake-ups",
                                     {begin, {release_first, sleep_first, sleep_second}, end},
                                     20000,
                                     {{"wake", "lull_fence", MACHINE_HANG}}},
                                    {0}};
