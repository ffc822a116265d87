/* The backoff arithmetic, and each thread's table of wait histories. */
#include "wait/history.h"

/* Backoff starts after FREE_MISSES misses. At its longest, one wait in 2^7 tries the strategy. */
enum {
    MAX_SKIPS_LOG2 = 7,
    FREE_MISSES = 2
};

LULL_THREAD_LOCAL struct lull_history lull_histories[LULL_HISTORY_SITES];

static LULL_THREAD_LOCAL struct {
    uint32_t tags[LULL_HISTORY_SITES];
    uint8_t last_found;
    uint8_t oldest;
} sites;

void lull_backoff_miss(struct lull_backoff *backoff)
{
    if (backoff->misses < FREE_MISSES + MAX_SKIPS_LOG2) {
        backoff->misses++;
    }
    if (backoff->misses > FREE_MISSES) {
        backoff->skips = (uint8_t)((1U << (backoff->misses - FREE_MISSES)) - 1);
    }
}

void lull_backoff_give_up(struct lull_backoff *backoff)
{
    backoff->misses = FREE_MISSES + MAX_SKIPS_LOG2;
    lull_backoff_miss(backoff);
}

unsigned lull_history_find(uintptr_t site)
{
    uint32_t tag = (uint32_t)(site ^ (uint64_t)site >> 32);
    unsigned entry = sites.last_found;
    for (unsigned tried = 0; tried < LULL_HISTORY_SITES; tried++) {
        if (sites.tags[entry] == tag) {
            sites.last_found = (uint8_t)entry;
            return entry;
        }
        entry = (entry + 1) % LULL_HISTORY_SITES;
    }
    entry = sites.oldest;
    sites.oldest = (uint8_t)((entry + 1) % LULL_HISTORY_SITES);
    sites.last_found = (uint8_t)entry;
    sites.tags[entry] = tag;
    lull_histories[entry] = (struct lull_history){0};
    return entry;
}
