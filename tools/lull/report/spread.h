/*
 * The count, total, maximum and 99th percentile of any number of values, in bounded memory.
 *
 * Values fall into octaves, and each octave into 64 bins that keep their largest value. So the
 * percentile is a value that occurred, and at most 1/64 above the true one. All spreads together
 * have 32 MiB for bins, and an octave that comes after that stays whole.
 */
#ifndef LULL_REPORT_SPREAD_H
#define LULL_REPORT_SPREAD_H

#include <jansson.h>

enum {
    SPREAD_OCTAVES = 64
};

struct spread_bin {
    double count;
    double largest;
};

/* All zeroes is empty. */
struct spread {
    struct spread_bin all;
    double total;
    struct {
        struct spread_bin all;
        struct spread_bin *bins;
    } octaves[SPREAD_OCTAVES];
};

/* A value from 0 to 2^63. */
void spread_add(struct spread *spread, double value);

/* {count, total, mean, p99, max}, or null if it is empty. It leaves the spread empty. */
json_t *spread_finish(struct spread *spread);

#endif
