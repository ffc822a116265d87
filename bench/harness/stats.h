/* Nonparametric statistics. Each set of samples is a JSON array of at least one number. */
#ifndef LULL_BENCH_HARNESS_STATS_H
#define LULL_BENCH_HARNESS_STATS_H

#include <jansson.h>

/* Returns the quantile `fraction`, from 0 to 1, interpolating between the two nearest samples. */
double stats_quantile(const json_t *samples, double fraction);

/*
 * Returns the Mann-Whitney U statistic as a standard score. It is positive if `after` tends to be
 * larger than `before`. If both come from the same distribution, its magnitude exceeds 3 about once
 * in 400 times.
 */
double stats_mann_whitney_z(const json_t *before, const json_t *after);

#endif
