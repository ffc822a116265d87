/*
 * The ways in which programs wait, over any means of waiting for a counter to change. The command
 * gives the `pattern`, and the work as pacing.h describes.
 */
#ifndef LULL_BENCH_PARTICIPANT_PATTERN_LOOP_H
#define LULL_BENCH_PARTICIPANT_PATTERN_LOOP_H

#include "harness/participant/participant.h"

enum pattern {
    /* A token goes round, and whoever holds it works. With two threads, this is a ping-pong. */
    PATTERN_RING,
    /* Each thread is a stage that works on every item, and two items a stage are under way. */
    PATTERN_PIPELINE,
    /* The leader makes items, and gives one to each consumer in turn. */
    PATTERN_FAN_OUT,
    /* The leader starts all the threads, works as they do, and waits for each. */
    PATTERN_FORK_JOIN,
    /* Each pair makes a ping-pong with no work, and then one with work, on other counters. */
    PATTERN_ALTERNATE,
    /* A ring in which the leader sleeps for `work` nanoseconds, and the others do not work. */
    PATTERN_STEADY
};

/* A counter is 512 bytes that start as zero, and has one writer. Its values fit in 31 bits. */
struct counter_ops {
    void (*post)(void *counter, uint32_t value);
    /* Returns the counter's value once that is not `old`. */
    uint32_t (*await)(void *counter, uint32_t old);
};

/* Runs all the participants, as threads. */
void pattern_loop_serve(const struct counter_ops *ops);

#endif
