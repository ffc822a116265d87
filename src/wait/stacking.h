/*
 * Finds out when a sleep would probably get a thread stacked, that is, put on one CPU with its
 * peer.
 *
 * If two threads and a busy process have two CPUs, the scheduler keeps changing which two of them
 * share one. While the peer is queued behind the busy process, the waiter has a CPU to itself. If
 * it sleeps, that CPU goes idle, and the scheduler moves the peer there. The two threads then pay
 * for a context switch in every wait, until the scheduler parts them some 100 ms later.
 *
 * That cost matters only to threads that wait every few microseconds. So a thread that was recently
 * stacked earns credit by waiting often, and may keep a CPU awake for as long as the credit lasts.
 */
#ifndef LULL_WAIT_STACKING_H
#define LULL_WAIT_STACKING_H

#include "sys/nanoseconds.h"

/* How long a thread remembers that it was stacked. The scheduler moves it often in this time. */
#define LULL_STACKING_MEMORY_NS LULL_SECOND

/* What a wait earns. Credit expires as time passes, so waits that are rarer build none up. */
#define LULL_CREDIT_PER_WAIT_NS (8 * LULL_US)

/* The most credit. It is enough for the peer to be queued for two time slices. */
#define LULL_MAX_STACKING_CREDIT_NS (10 * LULL_MS)

enum {
    /* A thread is stacked once this many of its yields in a row have let another thread run. */
    LULL_SWITCHES_WHEN_STACKED = 256,
    /* Waits earn at most this many times the time that they span, so a short burst earns little. */
    LULL_MAX_CREDIT_FACTOR = 3
};

/* All zeroes is the initial state. */
struct lull_stacking {
    uint64_t remembered_until;
    uint64_t credit_until;
    uint64_t credited_at;
    unsigned waits; /* waits since `credited_at`, which the caller counts */
};

/* Records a yield that ended at `now`, and that made `switches` in a row. */
static inline void lull_stacking_record(struct lull_stacking *self, unsigned switches, uint64_t now)
{
    if (switches >= LULL_SWITCHES_WHEN_STACKED) {
        self->remembered_until = now + LULL_STACKING_MEMORY_NS;
    }
}

/* Credits the waits since the last call, and returns the credit of a wait that begins at `now`. */
static inline uint64_t lull_stacking_credit(struct lull_stacking *self, uint64_t now)
{
    uint64_t earned = lull_min(self->waits * LULL_CREDIT_PER_WAIT_NS,
                               LULL_MAX_CREDIT_FACTOR * (now - self->credited_at));
    self->credit_until = lull_min(lull_max(self->credit_until, self->credited_at) + earned,
                                  now + LULL_MAX_STACKING_CREDIT_NS);
    self->credited_at = now;
    self->waits = 0;
    return now < self->remembered_until ? lull_sub_time(self->credit_until, now) : 0;
}

#endif
