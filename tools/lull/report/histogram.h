/*
 * Computes the count, total, maximum and 99th percentile of any number of values in bounded memory.
 *
 * Values are grouped by power of two, into octaves. Each octave has 64 bins, and each bin keeps its
 * count and its largest value. So the percentile is a value that occurred, and is at most 1/64
 * above the true one. The bins of all histograms together are limited to 32 MiB. An octave that is
 * first used after that gets no bins, so the percentile is then only known to within a factor of
 * two.
 */
#ifndef LULL_CLI_REPORT_HISTOGRAM_H
#define LULL_CLI_REPORT_HISTOGRAM_H

#include <jansson.h>

enum {
    HISTOGRAM_OCTAVES = 64
};

struct histogram_bin {
    double count;
    double largest;
};

/* A zeroed struct is an empty histogram. */
struct histogram {
    struct histogram_bin all;
    double total;
    struct {
        struct histogram_bin all;
        struct histogram_bin *bins;
    } octaves[HISTOGRAM_OCTAVES];
};

/* The value must be between 0 and 2^63. */
void histogram_add(struct histogram *histogram, double value);

/*
 * Returns {count, total, mean, p99, max}, or JSON null if there were no values, and empties the
 * histogram.
 */
json_t *histogram_finish(struct histogram *histogram);

#endif
