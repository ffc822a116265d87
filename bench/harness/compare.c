/* Compares two result files, figure by figure. */
#include "harness/compare.h"

#include "cli.h"
#include "harness/metric.h"
#include "harness/results.h"
#include "harness/results_file.h"
#include "harness/stats.h"

#include <math.h>
#include <string.h>

/*
 * Trials within one run vary less than two runs do, so statistical significance is not enough: a
 * change must also be large.
 */
#define MIN_Z_SCORE 3.0
#define MIN_FACTOR 1.25
/* A figure that is tiny compared with its target can double without that mattering. */
#define MIN_FRACTION_OF_TARGET 0.1

struct counts {
    unsigned compared;
    unsigned better;
    unsigned worse;
    unsigned left_out;
    unsigned too_short;
};

static bool has_changed(const json_t *old, const json_t *new)
{
    double before = results_number(old, "value");
    double after = results_number(new, "value");
    double z =
        stats_mann_whitney_z(json_object_get(old, "samples"), json_object_get(new, "samples"));
    return (after > before ? z : -z) >= MIN_Z_SCORE &&
           fmax(before, after) >= MIN_FACTOR * fmin(before, after) &&
           fabs(after - before) >= MIN_FRACTION_OF_TARGET * results_number(new, "target");
}

/* Whether the samples are numerous enough to reach MIN_Z_SCORE if the two sets do not overlap. */
static bool has_enough_trials(const json_t *old, const json_t *new)
{
    double m = (double)json_array_size(json_object_get(old, "samples"));
    double n = (double)json_array_size(json_object_get(new, "samples"));
    return 3 * m * n / (m + n + 1) >= MIN_Z_SCORE * MIN_Z_SCORE;
}

static bool has_failed(const json_t *result, const json_t *figure)
{
    const json_t *subject =
        results_find(json_object_get(result, "subjects"), results_text(figure, "subject"));
    return strcmp(results_text(subject, "status"), "failed") == 0;
}

static bool agree_on(const json_t *old, const json_t *new, const char *key)
{
    const json_t *before = json_object_get(old, key);
    const json_t *after = json_object_get(new, key);
    return before == after || json_equal(before, after);
}

static void report_change(const char *name, const json_t *old, const json_t *new,
                          struct counts *counts)
{
    double before = results_number(old, "value");
    double after = results_number(new, "value");
    bool is_worse = (after > before) == (strcmp(results_text(new, "better"), "lower") == 0);
    const char *metric = results_text(new, "metric");
    bool is_ratio = json_object_get(new, "rivals") != NULL;
    printf("%-7s%s, %s: %s -> %s\n", is_worse ? "WORSE" : "better", name, results_text(new, "name"),
           metric_format(metric, before, is_ratio).text,
           metric_format(metric, after, is_ratio).text);
    counts->worse += is_worse;
    counts->better += !is_worse;
}

static void compare_case(const json_t *old_case, const json_t *new_case, struct counts *counts)
{
    const char *name = results_text(old_case, "name");
    const json_t *figures = json_object_get(old_case, "figures");
    for (size_t i = 0; i < json_array_size(figures); i++) {
        const json_t *old = json_array_get(figures, i);
        const json_t *new =
            results_find(json_object_get(new_case, "figures"), results_text(old, "name"));
        if (json_object_get(old, "value") == NULL)
            continue;
        if (has_failed(new_case, new)) {
            printf("%-7s%s, %s: %s now fails\n", "WORSE", name, results_text(new, "name"),
                   results_text(new, "subject"));
            counts->compared++;
            counts->worse++;
        } else if (json_object_get(new, "value") == NULL || !agree_on(old, new, "rivals") ||
                   !agree_on(old, new, "metric") || !agree_on(old, new, "better") ||
                   !agree_on(old_case, new_case, "parties")) {
            counts->left_out++;
        } else if (!has_enough_trials(old, new)) {
            counts->too_short++;
        } else {
            counts->compared++;
            if (has_changed(old, new))
                report_change(name, old, new, counts);
        }
    }
}

static void print_machine_differences(const json_t *old, const json_t *new)
{
    static const char *const KEYS[] = {"cpu", "cpus", "quota", "kernel", "clock", "settings"};
    for (size_t i = 0; i < BENCH_COUNT(KEYS); i++) {
        if (!agree_on(json_object_get(old, "machine"), json_object_get(new, "machine"), KEYS[i]))
            printf("The machines differ in \"%s\".\n", KEYS[i]);
    }
}

static int compare(const json_t *old, const json_t *new)
{
    print_machine_differences(old, new);
    struct counts counts = {0};
    const json_t *cases = json_object_get(old, "cases");
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *old_case = json_array_get(cases, i);
        compare_case(old_case,
                     results_find(json_object_get(new, "cases"), results_text(old_case, "name")),
                     &counts);
    }
    if (counts.left_out != 0)
        printf("Not in the new run, or there with other rivals, participants or metrics: %u.\n",
               counts.left_out);
    if (counts.too_short != 0)
        printf("With too few trials to detect a change: %u. Use --turns 7 or more.\n",
               counts.too_short);
    (void)fflush(stdout);
    if (counts.compared == 0)
        return cli_error(COMPARE_IMPOSSIBLE, "the two runs have no figure that can be compared");
    printf("Figures compared: %u. Worse: %u. Better: %u. Within the noise: %u.\n", counts.compared,
           counts.worse, counts.better, counts.compared - counts.worse - counts.better);
    return counts.worse != 0 ? COMPARE_WORSE : COMPARE_NO_WORSE;
}

int compare_files(const char *old_path, const char *new_path)
{
    json_t *old = results_file_load(old_path);
    json_t *new = old != NULL ? results_file_load(new_path) : NULL;
    int status = new != NULL ? compare(old, new) : COMPARE_IMPOSSIBLE;
    json_decref(old);
    json_decref(new);
    return status;
}
