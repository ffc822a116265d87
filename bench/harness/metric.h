/* The quantities that a trial can measure, and how their values are printed. */
#ifndef LULL_BENCH_HARNESS_METRIC_H
#define LULL_BENCH_HARNESS_METRIC_H

#include <stdbool.h>

struct metric {
    const char *name;
    enum {
        UNIT_NS,
        UNIT_PERCENT,
        UNIT_PER_SECOND,
        UNIT_BYTES_PER_SECOND,
        UNIT_RATIO
    } unit;
    bool more_is_better;
};

/* Looks a metric up by name. An unknown one is treated as a plain number, where lower is better. */
struct metric metric_find(const char *name);

struct metric_text {
    char text[24];
};

/*
 * Formats a value of the metric `name` to three significant digits, with its unit. With `is_ratio`
 * the value is a ratio between two values of that metric.
 */
struct metric_text metric_format(const char *name, double value, bool is_ratio);

#endif
