/*
 * The barrier benchmark, over any barrier among the threads of one process. A round is the
 * command's `work` steps of computation followed by the barrier. With `uneven=1` the steps vary at
 * random from none to twice as many. Participant 0 is the leader.
 */
#ifndef LULL_BENCH_PARTICIPANT_BARRIER_LOOP_H
#define LULL_BENCH_PARTICIPANT_BARRIER_LOOP_H

#include "harness/participant/participant.h"

/* Call this once, before the participants' threads start. */
void barrier_loop_init(void);

/* Serves as participant `index`. wait() waits once at the barrier under test. */
void barrier_loop_serve(unsigned index, void (*wait)(unsigned index));

#endif
