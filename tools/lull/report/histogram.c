#include "report/histogram.h"

#include "values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BINS = 64,
    BINS_BYTES = BINS * sizeof(struct histogram_bin),
    BUDGET_BYTES = 32 * 1024 * 1024
};

static size_t used_bytes;

static void count_in(struct histogram_bin *bin, double value)
{
    bin->count++;
    bin->largest = fmax(bin->largest, value);
}

void histogram_add(struct histogram *histogram, double value)
{
    int exponent = 1;
    double fraction = value >= 1 ? frexp(value, &exponent) : 0.5;
    struct histogram_bin *octave = &histogram->octaves[exponent - 1].all;
    struct histogram_bin **bins = &histogram->octaves[exponent - 1].bins;
    if (octave->count == 0 && used_bytes < BUDGET_BYTES) {
        *bins = memset(allocate(BINS_BYTES), 0, BINS_BYTES);
        used_bytes += BINS_BYTES;
    }
    if (*bins != NULL) {
        count_in(&(*bins)[(int)((2 * fraction - 1) * BINS)], value);
    }
    count_in(octave, value);
    count_in(&histogram->all, value);
    histogram->total += value;
}

/*
 * Uses the nearest-rank method: the smallest value that at least 99% of all values do not exceed.
 */
static double find_p99(const struct histogram *histogram)
{
    double above = floor(histogram->all.count / 100);
    int octave = HISTOGRAM_OCTAVES - 1;
    for (; histogram->octaves[octave].all.count <= above; octave--) {
        above -= histogram->octaves[octave].all.count;
    }
    const struct histogram_bin *bins = histogram->octaves[octave].bins;
    if (bins == NULL) {
        return histogram->octaves[octave].all.largest;
    }
    int bin = BINS - 1;
    for (; bins[bin].count <= above; bin--) {
        above -= bins[bin].count;
    }
    return bins[bin].largest;
}

json_t *histogram_finish(struct histogram *histogram)
{
    if (histogram->all.count == 0) {
        return json_null();
    }
    json_t *result =
        json_pack("{so so so so so}", "count", whole(histogram->all.count), "total",
                  whole(histogram->total), "mean", whole(histogram->total / histogram->all.count),
                  "p99", whole(find_p99(histogram)), "max", whole(histogram->all.largest));
    for (int octave = 0; octave < HISTOGRAM_OCTAVES; octave++) {
        used_bytes -= histogram->octaves[octave].bins != NULL ? BINS_BYTES : 0;
        free(histogram->octaves[octave].bins);
    }
    memset(histogram, 0, sizeof *histogram);
    return result;
}
