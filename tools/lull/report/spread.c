#include "report/spread.h"

#include "report/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    BINS = 64,
    BINS_BYTES = BINS * sizeof(struct spread_bin),
    BUDGET_BYTES = 32 * 1024 * 1024
};

static size_t used_bytes;

static void count_in(struct spread_bin *bin, double value)
{
    bin->count++;
    bin->largest = fmax(bin->largest, value);
}

void spread_add(struct spread *spread, double value)
{
    int exponent = 1;
    double fraction = value >= 1 ? frexp(value, &exponent) : 0.5;
    struct spread_bin *octave = &spread->octaves[exponent - 1].all;
    struct spread_bin **bins = &spread->octaves[exponent - 1].bins;
    if (octave->count == 0 && used_bytes < BUDGET_BYTES) {
        *bins = memset(allocate(BINS_BYTES), 0, BINS_BYTES);
        used_bytes += BINS_BYTES;
    }
    if (*bins != NULL) {
        count_in(&(*bins)[(int)((2 * fraction - 1) * BINS)], value);
    }
    count_in(octave, value);
    count_in(&spread->all, value);
    spread->total += value;
}

/* By nearest rank: the least value that 99% of all are no greater than. */
static double find_p99(const struct spread *spread)
{
    double above = floor(spread->all.count / 100);
    int octave = SPREAD_OCTAVES - 1;
    for (; spread->octaves[octave].all.count <= above; octave--) {
        above -= spread->octaves[octave].all.count;
    }
    const struct spread_bin *bins = spread->octaves[octave].bins;
    if (bins == NULL) {
        return spread->octaves[octave].all.largest;
    }
    int bin = BINS - 1;
    for (; bins[bin].count <= above; bin--) {
        above -= bins[bin].count;
    }
    return bins[bin].largest;
}

json_t *spread_finish(struct spread *spread)
{
    if (spread->all.count == 0) {
        return json_null();
    }
    json_t *result =
        json_pack("{so so so so so}", "count", whole(spread->all.count), "total",
                  whole(spread->total), "mean", whole(spread->total / spread->all.count), "p99",
                  whole(find_p99(spread)), "max", whole(spread->all.largest));
    for (int octave = 0; octave < SPREAD_OCTAVES; octave++) {
        used_bytes -= spread->octaves[octave].bins != NULL ? BINS_BYTES : 0;
        free(spread->octaves[octave].bins);
    }
    memset(spread, 0, sizeof *spread);
    return result;
}
