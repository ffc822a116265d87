/*
 * Runs a function on each rank of a new job. The conformance tests know a transport only through
 * this file and the environment, so the same programs run over each:
 *
 *   by themselves        each job is a set of children, on shared memory or as LULL_TRANSPORT says
 *   under mpirun         every rank runs all the tests, and takes part in the jobs of its size
 */
#ifndef LULL_TESTS_JOB_LAUNCH_H
#define LULL_TESTS_JOB_LAUNCH_H

#include "support/support.h"

#include <lull/job.h>

/* Shared by all ranks and zero at first, to take turns without lull. */
extern atomic_uint *shared_counters;
enum {
    SHARED_COUNTERS = 8
};

/*
 * Calls run(rank) in each rank, ready to join. Any rank's failure ends the test. A process may be a
 * rank again and again, so `run` first resets the statics that it changes.
 */
void launch(int ranks, void (*run)(int rank));

/* Its parts, for tests in which ranks die. The first makes what the ranks of one job share. */
void launch_prepare(void);
pid_t launch_rank(int rank, int ranks, void (*run)(int rank));

#endif
