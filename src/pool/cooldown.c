/* Starts and ends the cooldown that follows a timed-out wait. See cooldown.h. */
#include "pool/cooldown.h"

#include "pool/lock.h"

/* Within this time the budget has seen what the task went on to use. */
#define MIN_COOLDOWN_NS (100 * LULL_MS)

/* For each worker of the limit, one wait times out in this time. Each costs some microseconds. */
#define TIMEOUT_INTERVAL_NS (200 * LULL_US)
/* The same for the whole pool while it is out of budget, when polling must cost almost nothing. */
#define THROTTLED_TIMEOUT_INTERVAL_NS (5 * LULL_MS)

enum {
    /* Waits that time out exempt at most 1/COOLDOWN_FACTOR of a CPU from the budget. */
    COOLDOWN_FACTOR = 32
};

void lull_cooldown_start(lull_task *task, uint64_t timeout_ns, uint64_t exempt_ns)
{
    struct lull_cooldown *cooldown = &task->pool->cooldown;
    uint64_t length_ns = MIN_COOLDOWN_NS;
    if (LULL_GET(&task->pool->throttled)) {
        length_ns += COOLDOWN_FACTOR * lull_min(exempt_ns, timeout_ns);
    }
    cooldown->timeout_ns = lull_max(cooldown->timeout_ns, 2 * timeout_ns);
    cooldown->until = lull_max(cooldown->until, lull_now() + length_ns);
    task->caused_cooldown = true;
}

/* Reserves the next free turn. Returns its time, or 0 if that has come. */
static uint64_t take_turn(uint64_t *next, uint64_t interval_ns)
{
    uint64_t now = lull_now();
    uint64_t turn = lull_max(*next, now);
    *next = turn + interval_ns;
    return turn > now ? turn : 0;
}

uint64_t lull_cooldown_delay_timeout(struct lull_worker *worker)
{
    lull_pool *pool = worker->pool;
    uint64_t turn = 0;
    lull_pool_lock(pool);
    if (pool->allowed == 0 && worker->exemptions == 0) {
        turn = take_turn(&pool->next_throttled_timeout, THROTTLED_TIMEOUT_INTERVAL_NS);
    } else if (pool->waiting > pool->limit) {
        turn = take_turn(&pool->next_timeout, TIMEOUT_INTERVAL_NS / pool->limit);
    }
    lull_pool_unlock(pool);
    return turn;
}

void lull_cooldown_shorten(lull_task *task)
{
    /* The application did need the result, and has only waited for it in several calls. */
    if (task->caused_cooldown) {
        task->pool->cooldown.until = 0;
    }
}

void lull_cooldown_review(lull_pool *pool, uint64_t now)
{
    bool is_within_bounds = pool->active - pool->waiting <= pool->limit && pool->allowed != 0;
    if (pool->supervisor_is_idle || (is_within_bounds && now >= pool->cooldown.until)) {
        pool->cooldown = (struct lull_cooldown){0};
    }
}
