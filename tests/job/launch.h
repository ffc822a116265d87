/*
 * Runs a function on each rank of a new job. The transport is chosen by the environment alone, so
 * the same test programs serve as the conformance suite of every transport.
 *
 * A program that runs by itself forks the ranks of each job, which use shared memory unless
 * LULL_TRANSPORT is set. Under mpirun, every rank runs all of the tests, and skips the jobs whose
 * size differs from mpirun's.
 */
#ifndef LULL_TESTS_JOB_LAUNCH_H
#define LULL_TESTS_JOB_LAUNCH_H

#include "support/support.h"

#include <lull/job.h>

/* Counters that all ranks of a job share, to synchronize without lull. They start at zero. */
extern atomic_uint *shared_counters;
enum {
    SHARED_COUNTERS = 8
};

/*
 * Calls run(rank) in each rank, which can then join. A failure in any rank ends the test. One
 * process may serve as a rank of many jobs, so `run` must first reset any statics that it changes.
 */
void launch(int ranks, void (*run)(int rank));

/* The two halves of launch(), for tests that kill ranks. The first creates what the ranks share. */
void launch_prepare(void);
pid_t launch_rank(int rank, int ranks, void (*run)(int rank));

#endif
