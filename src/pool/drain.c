/* Waiting until the pool is drained, or until its queue has room. */
#include "pool/drain.h"

#include "pool/callback.h"
#include "pool/submit_queue.h"

/* Whether at most `max_count` tasks are queued. It locks the submit queue only if it must. */
static bool queue_is_within(lull_pool *pool, size_t max_count)
{
    if (pool->queue.count <= max_count) {
        lull_submit_queue_transfer(pool);
    }
    return pool->queue.count <= max_count;
}

static bool is_true(lull_pool *pool, const struct lull_pool_condition *condition)
{
    return condition == &pool->room ? queue_is_within(pool, pool->options.queue_capacity / 2)
                                    : pool->running == 0 && queue_is_within(pool, 0);
}

static void wake_if_true(lull_pool *pool, struct lull_pool_condition *condition)
{
    if (condition->waiters != 0 && is_true(pool, condition)) {
        condition->waiters = 0;
        /*
         * Relaxed, because a waiter takes the lock before it returns, and so sees the tasks'
         * writes.
         */
        atomic_fetch_add_explicit(&condition->generation, 1, memory_order_relaxed);
        lull_pool_wake_later(pool, &pool->eventcount);
    }
}

void lull_pool_wake_drain_waiters(lull_pool *pool)
{
    wake_if_true(pool, &pool->drained);
    wake_if_true(pool, &pool->room);
}

struct condition_wait {
    struct lull_pool_condition *condition;
    uint64_t generation;
};

static bool has_advanced(void *arg)
{
    const struct condition_wait *wait = arg;
    return LULL_GET(&wait->condition->generation) != wait->generation;
}

/* Drops the lock while it waits. Returns 0 or -ETIMEDOUT. */
static int wait_locked(lull_pool *pool, struct lull_pool_condition *condition, uint64_t deadline)
{
    if (is_true(pool, condition)) {
        return 0;
    }
    struct condition_wait wait = {condition, LULL_GET(&condition->generation)};
    condition->waiters++;
    lull_pool_unlock(pool);
    lull_wait_on(&pool->eventcount, has_advanced, &wait, deadline);
    lull_pool_lock(pool);
    if (has_advanced(&wait)) {
        /* The thread that advanced the generation has reset `waiters`. */
        return 0;
    }
    condition->waiters--;
    return lull_fail_timeout();
}

void lull_pool_wait_until_drained(lull_pool *pool)
{
    wait_locked(pool, &pool->drained, LULL_FOREVER);
}

int lull_pool_check_may_wait(const lull_pool *pool, uint64_t deadline)
{
    if (lull_pool_is_inherited(pool)) {
        return lull_pool_fail_inherited();
    }
    for (const struct lull_pool_frame *frame = lull_pool_frame; frame != NULL && deadline != 0;
         frame = frame->outer) {
        if (frame->pool == pool) {
            return lull_fail(-EDEADLK, "a pool's own task or hook cannot wait for the pool");
        }
    }
    return lull_would_deadlock(deadline) ? lull_fail_in_callback() : 0;
}

static int lock_and_wait(lull_pool *pool, struct lull_pool_condition *condition, uint64_t deadline)
{
    int result = lull_pool_check_may_wait(pool, deadline);
    if (result == 0) {
        lull_pool_lock(pool);
        result = wait_locked(pool, condition, deadline);
        lull_pool_unlock(pool);
    }
    return result;
}

int lull_pool_drain(lull_pool *pool, uint64_t deadline)
{
    return lock_and_wait(pool, &pool->drained, deadline);
}

int lull_pool_wait_for_room(lull_pool *pool, uint64_t deadline)
{
    return lock_and_wait(pool, &pool->room, deadline);
}
