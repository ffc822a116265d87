/*
 * How a thread's earlier waits have ended, kept for each place where it waits: an object, or a call
 * site. Slow waits at one place say nothing about the next wait at another.
 *
 * The table is the thread's own, so that waiters share no cache line. A wait refers to its entry by
 * number and not by address, since a fiber may carry the wait to another thread. It then updates
 * the wrong entry, which changes only the speed of a later wait. Async-signal-safe.
 */
#ifndef LULL_WAIT_HISTORY_H
#define LULL_WAIT_HISTORY_H

#include "sys/thread.h"

#include <stdint.h>

/* Exponential backoff for a way of waiting: after misses it is skipped, for longer each time. */
struct lull_backoff {
    uint8_t misses; /* in a row */
    uint8_t skips;  /* waits that are still to skip it */
};

/* Asked once a wait. */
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
    struct lull_backoff first_spin;
    struct lull_backoff patience;
    uint8_t quick_waits; /* in a row that the first spin has ended; it stops growing at 255 */
    bool was_notified;   /* a notification, and not a timer, ended the last sleep */
};

enum {
    LULL_HISTORY_PLACES = 16
};

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_history lull_histories[LULL_HISTORY_PLACES];

/* The number of the place's entry. A new place takes over the oldest entry, and clears it. */
unsigned lull_history_find(uintptr_t place);

#endif
