#include "harness/compare.h"

#include "cli.h"
#include "harness/metric.h"
#include "harness/results.h"
#include "harness/results_file.h"
#include "harness/stats.h"

#include <math.h>
#include <string.h>

/* Turns within one run agree better than two runs do, so a change must be large as well as sure. */
#define LEAST_SHIFT 3.0
#define LEAST_FACTOR 1.25
/* A figure that is far inside its target can double and mean nothing. */
#define LEAST_PART_OF_TARGET 0.1

struct score {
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
    double shift = stats_shift(json_object_get(old, "samples"), json_object_get(new, "samples"));
    return (after > before ? shift : -shift) >= LEAST_SHIFT &&
           fmax(before, after) >= LEAST_FACTOR * fmin(before, after) &&
           fabs(after - before) >= LEAST_PART_OF_TARGET * results_number(new, "target");
}

/* Whether has_changed() could say yes if every new sample were beyond every old one. */
static bool has_enough_turns(const json_t *old, const json_t *new)
{
    double m = (double)json_array_size(json_object_get(old, "samples"));
    double n = (double)json_array_size(json_object_get(new, "samples"));
    return 3 * m * n / (m + n + 1) >= LEAST_SHIFT * LEAST_SHIFT;
}

static bool has_failed(const json_t *result, const json_t *figure)
{
    const json_t *subject =
        results_find(json_object_get(result, "subjects"), results_text(figure, "subject"));
    return strcmp(results_text(subject, "status"), "failed") == 0;
}

static bool are_alike(const json_t *old, const json_t *new, const char *key)
{
    const json_t *before = json_object_get(old, key);
    const json_t *after = json_object_get(new, key);
    return before == after || json_equal(before, after);
}

static void report_change(const char *name, const json_t *old, const json_t *new,
                          struct score *score)
{
    double before = results_number(old, "value");
    double after = results_number(new, "value");
    bool is_worse = (after > before) == (strcmp(results_text(new, "better"), "lower") == 0);
    const char *metric = results_text(new, "metric");
    bool is_ratio = json_object_get(new, "rivals") != NULL;
    printf("%-7s%s, %s: %s -> %s\n", is_worse ? "WORSE" : "better", name, results_text(new, "name"),
           metric_show(metric, before, is_ratio).text, metric_show(metric, after, is_ratio).text);
    score->worse += is_worse;
    score->better += !is_worse;
}

static void compare_case(const json_t *old_case, const json_t *new_case, struct score *score)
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
            score->compared++;
            score->worse++;
        } else if (json_object_get(new, "value") == NULL || !are_alike(old, new, "rivals") ||
                   !are_alike(old, new, "metric") || !are_alike(old, new, "better") ||
                   !are_alike(old_case, new_case, "parties")) {
            score->left_out++;
        } else if (!has_enough_turns(old, new)) {
            score->too_short++;
        } else {
            score->compared++;
            if (has_changed(old, new))
                report_change(name, old, new, score);
        }
    }
}

static void note_other_machine(const json_t *old, const json_t *new)
{
    static const char *const KEYS[] = {"cpu", "cpus", "quota", "kernel", "clock", "settings"};
    for (size_t i = 0; i < BENCH_COUNT(KEYS); i++) {
        if (!are_alike(json_object_get(old, "machine"), json_object_get(new, "machine"), KEYS[i]))
            printf("The machines differ in \"%s\".\n", KEYS[i]);
    }
}

static int compare(const json_t *old, const json_t *new)
{
    note_other_machine(old, new);
    struct score score = {0};
    const json_t *cases = json_object_get(old, "cases");
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *old_case = json_array_get(cases, i);
        compare_case(old_case,
                     results_find(json_object_get(new, "cases"), results_text(old_case, "name")),
                     &score);
    }
    if (score.left_out != 0)
        printf("Not in the new run, or there with other rivals, parties or metrics: %u.\n",
               score.left_out);
    if (score.too_short != 0)
        printf("With too few turns to tell a change from noise: %u. Use --turns 7 or more.\n",
               score.too_short);
    (void)fflush(stdout);
    if (score.compared == 0)
        return cli_error(COMPARE_CANNOT, "the two runs have no figure that can be compared");
    printf("Figures compared: %u. Worse: %u. Better: %u. Within the noise: %u.\n", score.compared,
           score.worse, score.better, score.compared - score.worse - score.better);
    return score.worse != 0 ? COMPARE_WORSE : COMPARE_NO_WORSE;
}

int compare_files(const char *old_path, const char *new_path)
{
    json_t *old = load_results(old_path);
    json_t *new = old != NULL ? load_results(new_path) : NULL;
    int status = new != NULL ? compare(old, new) : COMPARE_CANNOT;
    json_decref(old);
    json_decref(new);
    return status;
}
