/*
 * Wait history: how a thread's earlier waits ended, kept separately for each site. A site is an
 * object or a call site where the thread waits. Slow waits at one site do not predict the next wait
 * at another.
 *
 * Each thread has its own table, so waiters share no cache line. A wait refers to its entry by
 * index and not by address, because a fiber may carry the wait to another thread. The wait then
 * updates the wrong entry, which affects only the speed of a later wait. Async-signal-safe.
 */
#ifndef LULL_WAIT_HISTORY_H
#define LULL_WAIT_HISTORY_H

#include "sys/thread.h"

#include <stdbool.h>
#include <stdint.h>

/*
 * Exponential backoff for one strategy, such as spinning first. After repeated misses, a growing
 * number of waits skip the strategy.
 */
struct lull_backoff {
    uint8_t misses; /* consecutive misses */
    uint8_t skips;  /* the number of waits that will still skip the strategy */
};

/* Whether this wait may try the strategy. Call it once for each wait. */
static inline bool lull_backoff_allows(struct lull_backoff *backoff)
{
    if (backoff->skips == 0) {
        return true;
    }
    backoff->skips--;
    return false;
}

static inline void lull_backoff_hit(struct lull_backoff *backoff)
{
    *backoff = (struct lull_backoff){0};
}

void lull_backoff_miss(struct lull_backoff *backoff);

/* Jumps straight to the longest backoff. */
void lull_backoff_give_up(struct lull_backoff *backoff);

struct lull_history {
    /* A miss is a first spin that did not end its wait. */
    struct lull_backoff first_spin;
    /* A miss is a wait for which spinning and yielding before the sleep were wasted. */
    struct lull_backoff staying_awake;
    /* A longer backoff, for pauses in which no signal came; see wait/contention.h. */
    uint16_t batch_skips;
    uint8_t batch_misses;
    uint8_t quick_waits; /* consecutive waits that ended in their first spin, up to 255 */
    /* It rises with waits that the long budget would have ended, and falls with longer ones. */
    uint8_t long_spins;
    /* The last wait that lasted LULL_TEAM_SPIN_NS ended within the time that it may stay awake. */
    bool long_waits_end_soon;
    bool was_notified; /* the last sleep was ended by a notification, and not by its timeout */
};

enum {
    LULL_HISTORY_SITES = 16
};

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_history lull_histories[LULL_HISTORY_SITES];

/* Returns the index of the site's entry. A new site replaces the oldest entry, and starts empty. */
unsigned lull_history_find(uintptr_t site);

#endif
