/*
 * The timing loops of a leader, which is the participant that decides when a trial's rounds end and
 * reports how long they took. The other participants follow it, round by round.
 */
#ifndef LULL_BENCH_PARTICIPANT_LEADER_H
#define LULL_BENCH_PARTICIPANT_LEADER_H

#include "harness/participant/participant.h"

enum {
    LEADER_BATCH_SIZE = 1024
};

/* Runs the leader's part of one round, in which it must pass `last` on to its followers. */
typedef void (*leader_round_fn)(void *arg, bool last);

/*
 * Runs the rounds of a trial and reports their timing. A round consists of `operations` operations.
 * The trial's verb selects the measurement: "mean" times all the rounds together, "tail" times each
 * one, and "idle" sleeps until the trial's end and then runs a single round.
 */
void leader_run(struct participant_trial *trial, leader_round_fn round, void *arg,
                unsigned operations);

/* Sorts the times of `count` rounds, and reports the "p50" and "p99" of a single operation. */
void leader_report_quantiles(struct participant_trial *trial, uint64_t *samples, size_t count,
                             unsigned operations);

/*
 * Serves as participant `index`, timing an operation that needs no followers. Each call of batch()
 * must perform the operation LEADER_BATCH_SIZE times.
 */
void leader_serve_batches(unsigned index, leader_round_fn batch, void *arg);

#endif
