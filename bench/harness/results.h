/* The results of a run, which are held in memory as the JSON that docs/bench.md describes. */
#ifndef LULL_BENCH_HARNESS_RESULTS_H
#define LULL_BENCH_HARNESS_RESULTS_H

#include "harness/case.h"

#define RESULTS_FORMAT "lull-bench"

enum {
    RESULTS_VERSION = 1,
    RESULTS_MAX_TRIALS = 1000
};

/* Returns the string under `key`, or "" if there is none. */
const char *results_text(const json_t *object, const char *key);

/* Returns the number under `key`, or 0 if there is none. */
double results_number(const json_t *object, const char *key);

/* Returns the element of `array` whose "name" is `name`, or NULL. */
json_t *results_find(const json_t *array, const char *name);

/* Returns a subject's samples of one metric, or NULL if it has none. */
json_t *results_samples(const json_t *subject, const char *metric);

/* Appends the metrics of one trial to a subject's samples. */
void results_add_trial(json_t *subject, json_t *metrics);

/*
 * Computes a figure from the samples of a case's subjects, and returns it as a new object. The
 * object has no "value" if the subject, or all of its rivals, did not run.
 */
json_t *results_figure(const struct figure *figure, const json_t *subjects);

#endif
