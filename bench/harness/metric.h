/* What a turn can measure, and how that is shown. */
#ifndef LULL_BENCH_METRIC_H
#define LULL_BENCH_METRIC_H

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

/* A metric that the table lacks is a plain number, of which less is better. */
struct metric metric_find(const char *name);

struct shown {
    char text[24];
};

/* To three figures, with the unit. `is_ratio` is for a ratio between two values of the metric. */
struct shown metric_show(const char *name, double value, bool is_ratio);

#endif
