#include "wait/history.h"

/* One wait in 2^7 tries again a way of waiting that keeps missing. */
enum {
    MOST_SKIPS_LOG2 = 7,
    FORGIVEN_MISSES = 2
};

LULL_THREAD_LOCAL struct lull_history lull_histories[LULL_HISTORY_PLACES];

static LULL_THREAD_LOCAL struct {
    uint32_t tags[LULL_HISTORY_PLACES];
    uint8_t last_found;
    uint8_t oldest;
} places;

void lull_backoff_miss(struct lull_backoff *backoff)
{
    if (backoff->misses < FORGIVEN_MISSES + MOST_SKIPS_LOG2) {
        backoff->misses++;
    }
    if (backoff->misses > FORGIVEN_MISSES) {
        backoff->skips = (uint8_t)((1U << (backoff->misses - FORGIVEN_MISSES)) - 1);
    }
}

void lull_backoff_give_up(struct lull_backoff *backoff)
{
    backoff->misses = FORGIVEN_MISSES + MOST_SKIPS_LOG2;
    lull_backoff_miss(backoff);
}

unsigned lull_history_find(uintptr_t place)
{
    uint32_t tag = (uint32_t)(place ^ (uint64_t)place >> 32);
    unsigned entry = places.last_found;
    for (unsigned tried = 0; tried < LULL_HISTORY_PLACES; tried++) {
        if (places.tags[entry] == tag) {
            places.last_found = (uint8_t)entry;
            return entry;
        }
        entry = (entry + 1) % LULL_HISTORY_PLACES;
    }
    entry = places.oldest;
    places.oldest = (uint8_t)((entry + 1) % LULL_HISTORY_PLACES);
    places.last_found = (uint8_t)entry;
    places.tags[entry] = tag;
    lull_histories[entry] = (struct lull_history){0};
    return entry;
}
