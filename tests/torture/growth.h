/* What a rank holds between two stages of a run, which must not grow with time. */
#ifndef LULL_TESTS_TORTURE_GROWTH_H
#define LULL_TESTS_TORTURE_GROWTH_H

#include "torture/torture.h"

enum {
    /* With fewer, what lull sets up on first use would pass for growth. */
    LEAST_JUDGED_STAGES = 12
};

/* Measures the calling process. */
void growth_note(const struct torture *options, unsigned stage);

/*
 * Fails the process if the least that it held in the last third of the run is above the most that
 * it held in the first. Rank 0 prints both.
 */
void growth_check(int rank);

#endif
