/*
 * Deciding when a waiter goes on standby.
 *
 * A thread that calls the engine often handles all of its events anyway. A long waiter beside it
 * only gets in its way: the busy thread has to wake the waiter after every event, and loses some of
 * its own events to it. So such a waiter goes on standby. It polls nothing, and only checks its
 * condition between timed sleeps, until the other threads' calls become rare again. Without
 * standby, a round trip beside three waiting threads takes 2.5 times as long.
 */
#ifndef LULL_ENGINE_STANDBY_H
#define LULL_ENGINE_STANDBY_H

#include "engine/types.h"

/* One wait's samples of how often the other threads call the engine. It starts as all zero. */
struct lull_standby {
    uint64_t first_sample_time; /* 0 until the wait has taken a sample */
    uint64_t sample_time;
    uint64_t sample_calls;
    bool is_busy; /* what the last sample showed */
};

/* Takes a sample, and returns whether the wait should go on standby, or stay on it. */
bool lull_standby_sample(struct lull_standby *standby, const struct lull_context *context,
                         uint64_t now);

/* The length of the wait's next sleep on standby. */
uint64_t lull_standby_sleep_ns(const struct lull_standby *standby, uint64_t now);

/* Must be called at the end of a wait that has taken a sample. */
static inline void lull_standby_end(lull_engine *engine)
{
    atomic_fetch_sub(&engine->long_waiters, 1);
}

#endif
