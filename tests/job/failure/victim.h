/*
 * Runs jobs in which one rank, the victim, fails. The ranks are forked, so mpirun cannot be used.
 */
#ifndef LULL_TESTS_JOB_FAILURE_VICTIM_H
#define LULL_TESTS_JOB_FAILURE_VICTIM_H

#include "job/fixture.h"

enum {
    MAX_RANKS = 4,
    /* Indexes into `shared_counters`. */
    READY = 0,
    DONE = 1
};

extern pid_t ranks[MAX_RANKS];
extern int victim;
extern unsigned round_number; /* printed when a check fails */

/* These check that a call's result, its error message and the job's status all name the victim. */
void check_blamed(int result, int error, const char *word);
void check_dead(int result);

int wait_for_ever(void);

/* Launches the ranks, and returns once each has incremented shared_counters[READY]. */
void start(int count, void (*run)(int rank));

/* Checks that all other ranks exit successfully, and returns the victim's wait status. */
int reap(int count);

void kill_and_reap(int count);

#endif
