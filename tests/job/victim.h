/* Jobs in which one rank fails. The ranks are children, so not under mpirun. */
#ifndef LULL_TESTS_JOB_VICTIM_H
#define LULL_TESTS_JOB_VICTIM_H

#include "job/fixture.h"

enum {
    MOST_RANKS = 4,
    /* Of `shared_counters`. */
    READY = 0,
    DONE = 1
};

extern pid_t ranks[MOST_RANKS];
extern int victim;
extern unsigned round_number; /* for a failed check to print */

/* These check that a call's result, its sentence and the job's status all name the victim. */
void check_blamed(int result, int error, const char *word);
void check_dead(int result);

int wait_for_ever(void);

/* Returns once each rank has added one to shared_counters[READY]. */
void start(int count, void (*run)(int rank));

/* The others must succeed. Returns how the victim has ended. */
int reap(int count);

void kill_and_reap(int count);

#endif
