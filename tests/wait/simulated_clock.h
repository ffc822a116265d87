/*
 * A clock that only the test advances, for a test of one file that wraps clock_gettime. Include it
 * after lull's headers, whose parameters would otherwise shadow `now`.
 */
#ifndef LULL_TESTS_WAIT_SIMULATED_CLOCK_H
#define LULL_TESTS_WAIT_SIMULATED_CLOCK_H

#include "support/support.h"

#include <time.h>

static uint64_t now = 1000 * TEST_SECOND;

TEST_WRAP(int, clock_gettime, (clockid_t clock, struct timespec *time))
{
    uint64_t ns = clock == CLOCK_MONOTONIC ? now : 0;
    *time = (struct timespec){(time_t)(ns / TEST_SECOND), (long)(ns % TEST_SECOND)};
    return 0;
}

#endif
