/* Waiting until the pool is drained, or until its queue has room. */
#include "pool/drain.h"

#include "pool/callback.h"
#include "pool/dispatch.h"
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
    lull_pool_unlock_to_wait(pool);
    lull_wait_on(&pool->eventcount, has_advanced, &wait, deadline);
    lull_pool_lock_after_wait(pool);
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

int lull_pool_check_may_block(const lull_pool *pool)
{
    const lull_task *task = lull_pool_thread.task;
    while (task != NULL && task->pool != pool) {
        task = task->outer;
    }
    if (task != NULL || lull_current_worker(pool) != NULL) {
        return lull_fail(
            -EDEADLK,
            "a wait for a pool was made in one of its own tasks or hooks" LULL_OR_LEFT_CALLBACK);
    }
    return lull_in_callback() ? lull_fail_in_callback() : 0;
}

static int lock_and_wait(lull_pool *pool, struct lull_pool_condition *condition, uint64_t deadline)
{
    if (lull_pool_is_inherited(pool)) {
        return lull_pool_fail_inherited();
    }
    lull_pool_lock(pool);
    int result = 0;
    if (deadline != 0 && !is_true(pool, condition)) {
        result = lull_pool_check_may_block(pool);
    }
    if (result == 0) {
        result = wait_locked(pool, condition, deadline);
    }
    lull_pool_unlock(pool);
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
