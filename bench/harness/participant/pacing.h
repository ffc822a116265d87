/*
 * How much a participant works in each round. The command gives the mean steps of `work`, and their
 * `shape`. Every subject gets the same series, since it depends only on the round's number.
 */
#ifndef LULL_BENCH_PARTICIPANT_PACING_H
#define LULL_BENCH_PARTICIPANT_PACING_H

#include "harness/participant/participant.h"

enum pacing_shape {
    PACING_FIXED,
    PACING_SPREAD, /* evenly from nothing to twice the mean */
    PACING_BURSTS  /* nothing, but for one round in PACING_BURST_ROUNDS */
};

enum {
    PACING_BURST_ROUNDS = 16
};

struct pacing {
    uint64_t steps;
    enum pacing_shape shape;
};

static inline struct pacing pacing_read(const struct participant_trial *trial)
{
    return (struct pacing){protocol_number(trial->command, "work", 0),
                           (enum pacing_shape)protocol_number(trial->command, "shape", 0)};
}

static inline void pacing_work(struct pacing pacing, uint32_t round)
{
    uint64_t steps = pacing.steps;
    if (pacing.shape == PACING_SPREAD) {
        /* Multiples of the golden ratio cover the range evenly, even in a short trial. */
        steps = steps * (uint32_t)(round * UINT32_C(0x9e3779b9)) >> 31;
    } else if (pacing.shape == PACING_BURSTS) {
        steps = round % PACING_BURST_ROUNDS == 0 ? steps * PACING_BURST_ROUNDS : 0;
    }
    bench_work(steps);
}

#endif
