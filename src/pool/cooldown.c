/* Starts and ends the cooldown that follows a timed-out wait. See cooldown.h. */
#include "pool/cooldown.h"

/* Within this time the budget has seen what the task went on to use. */
#define MIN_COOLDOWN_NS (100 * LULL_MS)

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
