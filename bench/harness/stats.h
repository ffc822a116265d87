/* Statistics that assume nothing about how samples are distributed. */
#ifndef LULL_BENCH_STATS_H
#define LULL_BENCH_STATS_H

#include <jansson.h>

/* Both take JSON arrays of at least one number. */

/* Interpolates between the two samples nearest to the place `fraction`, from 0 to 1. */
double stats_quantile(const json_t *samples, double fraction);

/*
 * Mann and Whitney's U as a standard score: positive if `after` tends to be larger than `before`,
 * and beyond 3 either way about once in 400 times if both come from the same distribution.
 */
double stats_shift(const json_t *before, const json_t *after);

#endif
