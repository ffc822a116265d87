/*
 * Runs a function on each rank of a new job. The conformance tests know a transport only through
 * this file, so linking them with another launch() runs them over another.
 */
#ifndef LULL_TESTS_JOB_LAUNCH_H
#define LULL_TESTS_JOB_LAUNCH_H

#include "support/support.h"

#include <lull/job.h>

/* Calls run(rank) in one child a rank, ready to join. Any rank's failure ends the test. */
void launch(int ranks, void (*run)(int rank));

#endif
