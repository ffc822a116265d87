/*
 * Finds out that a thread is starved by its own yields. That happens if it yields after very little
 * work, while another thread on its CPU keeps each turn for a whole quantum, because that thread's
 * spins succeed. The kernel does not correct this, since a yield gives up the thread's fair share.
 */
#ifndef LULL_WAIT_STARVATION_H
#define LULL_WAIT_STARVATION_H

#include "wait/policy.h"

/* A thread that runs for this long between two yields gets a fair part of the CPU. */
#define LULL_FAIR_TURN_NS (LULL_QUANTUM_NS / 5)

/* How long a thread counts as starved. After that it tries yielding again. */
#define LULL_STARVED_FOR_NS (2 * LULL_MS)

/*
 * A slow yield adds to the score, and a quick one takes 1 off it. So occasional interrupts never
 * reach the limit, whereas a slow yield in every round soon does.
 */
enum {
    LULL_SLOW_YIELD_SCORE = 4,
    LULL_STARVED_SCORE = 16
};

/* All zeroes is the initial state. */
struct lull_starvation {
    uint64_t until;
    unsigned score;
};

/* Records a yield that ended at `now`, and that came `turn_ns` after the end of the last one. */
static inline void lull_starvation_record(struct lull_starvation *self, uint64_t turn_ns,
                                          uint64_t yield_ns, uint64_t now)
{
    if (turn_ns >= LULL_FAIR_TURN_NS) {
        self->score = 0;
    } else if (yield_ns >= LULL_QUANTUM_NS) {
        self->score += LULL_SLOW_YIELD_SCORE;
    } else if (self->score > 0) {
        self->score--;
    }
    if (self->score >= LULL_STARVED_SCORE) {
        *self = (struct lull_starvation){.until = now + LULL_STARVED_FOR_NS};
    }
}

static inline bool lull_starvation_is_present(const struct lull_starvation *self, uint64_t now)
{
    return now < self->until;
}

#endif
