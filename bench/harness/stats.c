/* Quantiles and the Mann-Whitney U test. */
#include "harness/stats.h"

#include "harness/participant/util.h"

#include <math.h>
#include <stdlib.h>

static double sample(const json_t *samples, size_t index)
{
    return json_number_value(json_array_get(samples, index));
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

double stats_quantile(const json_t *samples, double fraction)
{
    size_t count = json_array_size(samples);
    double *sorted = bench_allocate(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = sample(samples, i);
    qsort(sorted, count, sizeof *sorted, compare_doubles);

    double position = fraction * (double)(count - 1);
    size_t below = (size_t)position;
    double value = sorted[below];
    if (below + 1 < count)
        value += (position - (double)below) * (sorted[below + 1] - value);
    free(sorted);
    return value;
}

double stats_mann_whitney_z(const json_t *before, const json_t *after)
{
    double wins_minus_losses = 0;
    for (size_t i = 0; i < json_array_size(before); i++) {
        double old = sample(before, i);
        for (size_t j = 0; j < json_array_size(after); j++)
            wins_minus_losses += compare_doubles(&(double){sample(after, j)}, &old);
    }
    double m = (double)json_array_size(before);
    double n = (double)json_array_size(after);
    return wins_minus_losses / 2 / sqrt(m * n * (m + n + 1) / 12);
}
