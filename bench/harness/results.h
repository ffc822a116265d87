/* The results, which are kept as the JSON that docs/bench.md describes. */
#ifndef LULL_BENCH_RESULTS_H
#define LULL_BENCH_RESULTS_H

#include "harness/case.h"

#define RESULTS_FORMAT "lull-bench"

enum {
    RESULTS_VERSION = 1,
    RESULTS_MOST_TURNS = 1000
};

/* The string under `key`, or "". */
const char *results_text(const json_t *object, const char *key);

double results_number(const json_t *object, const char *key);

/* The member of an array whose "name" is `name`, or NULL. */
json_t *results_find(const json_t *array, const char *name);

/* A subject's samples of one metric, or NULL if it has none. */
json_t *results_samples(const json_t *subject, const char *metric);

/* Appends one turn's metrics to a subject's samples. */
void results_add_turn(json_t *subject, json_t *metrics);

/* Works a figure out from a case's subjects. It has no "value" if what it needs has not run. */
json_t *results_figure(const struct figure *figure, const json_t *subjects);

#endif
