/* The table of metrics, and the formatting of their values. */
#include "harness/metric.h"

#include "harness/participant/util.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static const struct metric METRICS[] = {
    {"time", UNIT_NS, false},
    {"p50", UNIT_NS, false},
    {"p99", UNIT_NS, false},
    {"longest", UNIT_NS, false},
    {"startup", UNIT_NS, false},
    {"added", UNIT_NS, false},
    {"stop", UNIT_NS, false},
    {"stop_p99", UNIT_NS, false},
    {"request", UNIT_NS, false},
    {"running", UNIT_NS, false},
    {"stops", UNIT_PER_SECOND, true},
    {"cpu", UNIT_PERCENT, false},
    {"spinning", UNIT_PERCENT, false},
    {"worker_cpu", UNIT_PERCENT, false},
    {"lateness", UNIT_PERCENT, false},
    {"sampling", UNIT_PERCENT, false},
    {"foreground", UNIT_PERCENT, true},
    {"workers", UNIT_PERCENT, true},
    {"used", UNIT_PERCENT, true},
    {"starting", UNIT_PERCENT, false},
    {"overlap", UNIT_PERCENT, true},
    {"rate", UNIT_PER_SECOND, true},
    {"neighbours", UNIT_PER_SECOND, true},
    {"bandwidth", UNIT_BYTES_PER_SECOND, true},
};

struct metric metric_find(const char *name)
{
    for (size_t i = 0; i < BENCH_COUNT(METRICS); i++) {
        if (strcmp(METRICS[i].name, name) == 0)
            return METRICS[i];
    }
    return (struct metric){name, UNIT_RATIO, false};
}

/* Returns the decimal places that give about three significant digits. */
static int decimals(double size)
{
    if (size >= 99.95)
        return 0;
    if (size >= 9.995)
        return 1;
    return size >= 0.09995 || size == 0 ? 2 : 3;
}

struct metric_text metric_format(const char *name, double value, bool is_ratio)
{
    /* Each suffix stands for a thousand times the one before. */
    static const char *const SUFFIXES[][5] = {
        [UNIT_NS] = {" ns", " us", " ms", " s"},
        [UNIT_PERCENT] = {"%"},
        [UNIT_PER_SECOND] = {"/s", " k/s", " M/s", " G/s"},
        [UNIT_BYTES_PER_SECOND] = {" B/s", " kB/s", " MB/s", " GB/s"},
        [UNIT_RATIO] = {"x"},
    };
    const char *const *suffix = SUFFIXES[is_ratio ? UNIT_RATIO : metric_find(name).unit];
    for (; fabs(value) >= 999.5 && suffix[1] != NULL; suffix++)
        value /= 1000;
    struct metric_text result;
    (void)snprintf(result.text, sizeof result.text, "%.*f%s", decimals(fabs(value)), value,
                   *suffix);
    return result;
}
