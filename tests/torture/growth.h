/* Checks that the resources which a rank holds between two stages do not grow with time. */
#ifndef LULL_TESTS_TORTURE_GROWTH_H
#define LULL_TESTS_TORTURE_GROWTH_H

#include "torture/torture.h"

enum {
    /* With fewer stages, what lull allocates on first use would look like growth. */
    MIN_GROWTH_STAGES = 12
};

/* Measures the calling process. */
void growth_measure(const struct torture *options, unsigned stage);

/*
 * Fails the process if its minimum over the last third of the run exceeds its maximum over the
 * first third by more than an allowance. Rank 0 prints both.
 */
void growth_check(int rank);

#endif
