/*
 * The benchmark of collectives among processes. A round is the number of barriers that the
 * command's `barriers` gives, followed by an 8-byte allreduce. The low bit of the sum tells the
 * other participants whether the leader, participant 0, has made this round the last.
 *
 * If the command has `size`, a round is instead one all-to-all of that many bytes for each rank or,
 * with `gathers=1`, one all-gather. The first and last words of the blocks carry the same news.
 *
 * An "idle" trial has only one call: a barrier if `barriers` is not 0, and otherwise the allreduce.
 */
#ifndef LULL_BENCH_PARTICIPANT_COLLECTIVE_LOOP_H
#define LULL_BENCH_PARTICIPANT_COLLECTIVE_LOOP_H

#include "harness/participant/participant.h"

struct collective_loop {
    void (*barrier)(void);
    uint64_t (*sum)(uint64_t value);
    void (*allgather)(const void *input, void *output, size_t size);
    void (*alltoall)(const void *input, void *output, size_t size);
    unsigned index;

    /* collective_loop_serve() sets the remaining fields. */
    unsigned participants;
    unsigned barriers;
    uint64_t round;
    bool is_idle;
    bool gathers;
    size_t words; /* in each block */
    uint64_t *input;
    uint64_t *output;
};

/* Serves as participant `index`, running trials until the harness sends "quit". */
void collective_loop_serve(struct collective_loop *self);

#endif
