/* The workloads of the `lock` suite, which every mutex and condition variable runs alike. */
#ifndef LULL_BENCH_PARTICIPANT_LOCK_LOOP_H
#define LULL_BENCH_PARTICIPANT_LOCK_LOOP_H

#include "harness/participant/participant.h"

enum {
    LOCK_LOOP_OBJECT_BYTES = 48
};

/* Each mutex and condition variable is LOCK_LOOP_OBJECT_BYTES of memory that starts out zeroed. */
struct lock_operations {
    void (*init)(void *mutex); /* NULL if zero is the initial state */
    void (*lock)(void *mutex);
    void (*unlock)(void *mutex);
    void (*wait)(void *cond, void *mutex);
    void (*signal)(void *cond);
    void (*broadcast)(void *cond);
};

/*
 * Runs all the participants. A trial's load selects the workload:
 *
 *     inside=N outside=M    each locks, works for N steps, unlocks, and works for M on average
 *     capacity=N            the first produces items into a queue of N, and the others consume them
 *
 * With the verb "longest", the first kind also times every lock. With "idle", the producer makes a
 * single item at the end of the trial.
 */
void lock_loop_serve(const struct lock_operations *operations);

#endif
