/* The wake-ups that src/pool/lock.c puts off until the pool is unlocked. */
#include "pool/pool.h"

#include "check.h"

#include <stdlib.h>

enum {
    SLEEPERS = 2
};

static struct {
    lull_pool pool;
    struct lull_eventcount sleepers[SLEEPERS];
    atomic_bool may_go[SLEEPERS];
} * shared;

static void begin(void)
{
    shared = calloc(1, sizeof *shared);
}

static void end(void)
{
    free(shared);
}

static void call(int index)
{
    lull_pool_lock(&shared->pool);
    atomic_store_explicit(&shared->may_go[index], true, memory_order_relaxed);
    lull_pool_wake_later(&shared->pool, &shared->sleepers[index]);
    lull_pool_unlock(&shared->pool);
}

static void call_first(void)
{
    call(0);
}

static void sleep_first(void)
{
    lull_park(&shared->sleepers[0], &shared->may_go[0], LULL_FOREVER);
    call(1);
}

static void sleep_second(void)
{
    lull_park(&shared->sleepers[1], &shared->may_go[1], LULL_FOREVER);
}

const struct check pool_checks[] = {{"pool/wake later",
                                     {begin, {call_first, sleep_first, sleep_second}, end},
                                     20000,
                                     {{"wake", "lull_fence", MACHINE_HANG}}},
                                    {0}};
