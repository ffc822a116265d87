#include "job/transport/shm/copy.h"

#include "clock/clock.h"
#include "sys/bypass.h"

enum {
    BYTES_PER_TRIAL = 2 * 1024 * 1024,
    MOST_TRIAL_BYTES = 8192,
    /* An interrupt can decide one trial, so it takes two to change a settled choice. */
    MOST_VOTES = 3
};

bool lull_copier_bypasses(const struct lull_copier *copier)
{
    return atomic_load_explicit(&copier->votes, memory_order_relaxed) > MOST_VOTES / 2;
}

void lull_copier_vote(struct lull_copier *copier, uint64_t plain_ticks, uint64_t bypassing_ticks)
{
    unsigned votes = atomic_load_explicit(&copier->votes, memory_order_relaxed);
    /* It must win clearly, since the receiver then reads from memory, which these do not show. */
    if (plain_ticks / 3 > bypassing_ticks / 2) {
        votes += votes < MOST_VOTES;
    } else {
        votes -= votes > 0;
    }
    atomic_store_explicit(&copier->votes, votes, memory_order_relaxed);
}

static uint64_t ticks_after_stores(void)
{
    lull_fence();
    return lull_ticks_ordered();
}

/* Copies `size` bytes in one way and the next `size` in the other. */
static void hold_trial(struct lull_copier *copier, char *to, const char *from, size_t size)
{
    uint64_t start = ticks_after_stores();
    lull_copy_bypassing(to, from, size);
    uint64_t middle = ticks_after_stores();
    memcpy(to + size, from + size, size);
    lull_copier_vote(copier, ticks_after_stores() - middle, middle - start);
}

static void copy(struct lull_copier *copier, char *to, const char *from, size_t size)
{
    size_t tried = 0;
    size_t until_trial = atomic_load_explicit(&copier->until_trial, memory_order_relaxed);
    if (size >= until_trial) {
        tried = 2 * lull_min(size / 2, MOST_TRIAL_BYTES);
        hold_trial(copier, to, from, tried / 2);
    }
    atomic_store_explicit(&copier->until_trial, tried != 0 ? BYTES_PER_TRIAL : until_trial - size,
                          memory_order_relaxed);
    if (size - tried >= LULL_LEAST_BYPASS_BYTES && lull_copier_bypasses(copier)) {
        lull_copy_bypassing(to + tried, from + tried, size - tried);
    } else {
        memcpy(to + tried, from + tried, size - tried);
    }
}

void lull_copier_take(struct lull_copier *copier, struct lull_cursor *cursor, char *to, size_t size)
{
    while (size > 0) {
        size_t step = size;
        const char *from = lull_cursor_advance(cursor, &step);
        if (LULL_CAN_BYPASS && step >= LULL_LEAST_BYPASS_BYTES) {
            copy(copier, to, from, step);
        } else {
            memcpy(to, from, step);
        }
        to += step;
        size -= step;
    }
}
