/*
 * The benchmark of collectives among processes. A round is as many barriers as the command's
 * `barriers` says, and then a sum of 8 bytes, by which party 0 also tells the others whether the
 * round is the last. An "idle" turn has one call: a barrier if `barriers` is given.
 */
#ifndef LULL_BENCH_TOGETHER_H
#define LULL_BENCH_TOGETHER_H

#include "harness/participant/participant.h"

struct together {
    void (*barrier)(void);
    uint64_t (*sum)(uint64_t own);
    unsigned index;

    /* together_serve() sets the rest. */
    unsigned parties;
    unsigned barriers;
    uint64_t round;
    bool is_idle;
};

void together_serve(struct together *self);

#endif
