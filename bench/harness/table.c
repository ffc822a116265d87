/* Formats the JSON results as text tables. */
#include "harness/table.h"

#include "harness/metric.h"
#include "harness/results.h"
#include "harness/stats.h"

#include <string.h>

enum {
    NAME_COLUMNS = 24,
    VALUE_COLUMNS = 11,
    /* An overview of four cases fits in 80 columns. */
    OVERVIEW_NAME_COLUMNS = 17,
    OVERVIEW_METRIC_COLUMNS = 8,
    OVERVIEW_CPU_COLUMNS = 7
};

void table_print_machine(const json_t *machine)
{
    printf("lull %s on %s, %.0f %s, Linux %s, clock %s\n", results_text(machine, "lull"),
           results_text(machine, "cpu"), results_number(machine, "cpus"),
           results_number(machine, "cpus") == 1 ? "CPU" : "CPUs", results_text(machine, "kernel"),
           results_text(machine, "clock"));
    if (results_number(machine, "quota") > 0)
        printf("A quota of %g CPUs applies to this run, and slows any subject that uses more.\n",
               results_number(machine, "quota"));
    json_t *settings = json_object_get(machine, "settings");
    for (void *at = json_object_iter(settings); at != NULL;
         at = json_object_iter_next(settings, at))
        printf("%s=%s is set.\n", json_object_iter_key(at),
               json_string_value(json_object_iter_value(at)));
    puts("Values are medians of the trials, with quartiles in brackets. 100% cpu is one CPU.");
    (void)fflush(stdout);
}

static struct metric_text format_median(const json_t *subject, const char *metric)
{
    const json_t *samples = results_samples(subject, metric);
    if (samples == NULL)
        return (struct metric_text){"-"};
    return metric_format(metric, stats_quantile(samples, 0.5), false);
}

static struct metric_text format_field(const json_t *figure, const char *key)
{
    return metric_format(results_text(figure, "metric"), results_number(figure, key),
                         json_object_get(figure, "rivals") != NULL);
}

static void print_figure(const json_t *figure)
{
    printf("%s: ", results_text(figure, "name"));
    if (json_object_get(figure, "value") == NULL) {
        puts("not measured");
        return;
    }
    fputs(format_field(figure, "value").text, stdout);
    if (json_object_get(figure, "rival") != NULL)
        printf(" %s", results_text(figure, "rival"));
    printf(" [%s, %s]", format_field(figure, "low").text, format_field(figure, "high").text);
    if (json_object_get(figure, "target") != NULL)
        printf("; target at %s %s: %s",
               strcmp(results_text(figure, "better"), "lower") == 0 ? "most" : "least",
               format_field(figure, "target").text,
               json_is_true(json_object_get(figure, "met")) ? "met" : "MISSED");
    putchar('\n');
}

/*
 * The kernel counts steal time in steps of 10 ms. A single step would be a large part of a short
 * case, so it is ignored.
 */
static void warn_of_stolen_time(const json_t *result)
{
    double stolen = results_number(result, "stolen_seconds");
    double percent = stolen > 0.015 ? 100 * stolen / results_number(result, "seconds") : 0;
    if (percent >= 5)
        printf("  The hypervisor took %.0f%% of the CPUs' time during %s, so run it again.\n",
               percent, results_text(result, "name"));
}

static void print_remark(const json_t *result)
{
    if (json_object_get(result, "remark") != NULL)
        printf("  %s: %s\n", results_text(result, "name"), results_text(result, "remark"));
}

static bool has_run(const json_t *subject)
{
    return strcmp(results_text(subject, "status"), "ok") == 0;
}

static void print_subject(const json_t *subject, json_t *columns)
{
    printf("  %-*s", NAME_COLUMNS, results_text(subject, "name"));
    if (!has_run(subject)) {
        printf("  %s\n", results_text(subject, "status"));
        return;
    }
    for (void *at = json_object_iter(columns); at != NULL; at = json_object_iter_next(columns, at))
        printf("%*s", VALUE_COLUMNS, format_median(subject, json_object_iter_key(at)).text);
    const char *settings = results_text(subject, "settings");
    printf("%s%s\n", *settings != '\0' ? "   " : "", settings);
}

void table_print_case(const json_t *result)
{
    if (json_object_get(result, "skipped") != NULL) {
        printf("\n%s: skipped: %s\n", results_text(result, "name"),
               results_text(result, "skipped"));
        return;
    }
    const json_t *subjects = json_object_get(result, "subjects");
    json_t *columns = json_object();
    for (size_t i = 0; i < json_array_size(subjects); i++)
        json_object_update(columns, json_object_get(json_array_get(subjects, i), "samples"));

    int used = printf("\n%s", results_text(result, "name")) - 1;
    int end = 2 + NAME_COLUMNS;
    if (used > end + VALUE_COLUMNS / 2) {
        putchar('\n');
        used = 0;
    }
    for (void *at = json_object_iter(columns); at != NULL;
         at = json_object_iter_next(columns, at)) {
        end += VALUE_COLUMNS;
        used += printf(" %*s", end - used - 1, json_object_iter_key(at));
    }
    putchar('\n');
    for (size_t i = 0; i < json_array_size(subjects); i++)
        print_subject(json_array_get(subjects, i), columns);
    json_decref(columns);
    warn_of_stolen_time(result);

    const json_t *figures = json_object_get(result, "figures");
    for (size_t i = 0; i < json_array_size(figures); i++) {
        fputs("  => ", stdout);
        print_figure(json_array_get(figures, i));
    }
    print_remark(result);
    (void)fflush(stdout);
}

struct grid {
    const struct suite *suite;
    json_t *columns; /* the first appearance of each subject */
    int name_width;
};

static int column_width(const json_t *subject)
{
    int width = (int)strlen(results_text(subject, "name"));
    int min_width = has_run(subject) ? VALUE_COLUMNS - 2 : (int)strlen("not installed");
    return 2 + (width > min_width ? width : min_width);
}

static void print_row(const struct grid *grid, const json_t *result)
{
    printf("%-*s", grid->name_width, results_text(result, "name"));
    if (json_object_get(result, "skipped") != NULL) {
        printf("  skipped: %s\n", results_text(result, "skipped"));
        return;
    }
    for (size_t i = 0; i < json_array_size(grid->columns); i++) {
        const json_t *column = json_array_get(grid->columns, i);
        const json_t *subject =
            results_find(json_object_get(result, "subjects"), results_text(column, "name"));
        if (subject != NULL && !has_run(subject))
            printf(" %*s", column_width(column) - 1, results_text(subject, "status"));
        else
            printf("%*s", column_width(column), format_median(subject, grid->suite->metric).text);
    }
    putchar('\n');
}

static void add_columns(struct grid *grid, const json_t *result)
{
    int width = (int)strlen(results_text(result, "name"));
    grid->name_width = width > grid->name_width ? width : grid->name_width;
    const json_t *subjects = json_object_get(result, "subjects");
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        json_t *subject = json_array_get(subjects, i);
        if (results_find(grid->columns, results_text(subject, "name")) == NULL)
            json_array_append(grid->columns, subject);
    }
}

/*
 * Prints the settings of each subject whose settings differ from those in `printed`, which maps
 * subjects' names to the settings last printed for them.
 */
static void print_settings(const json_t *result, json_t *printed)
{
    const json_t *subjects = json_object_get(result, "subjects");
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        const json_t *subject = json_array_get(subjects, i);
        const char *name = results_text(subject, "name");
        json_t *settings = json_object_get(subject, "settings");
        if (settings == NULL || !has_run(subject) ||
            json_equal(settings, json_object_get(printed, name)))
            continue;
        bool differs = json_object_get(printed, name) != NULL;
        printf("  %s%s%s: %s\n", name, differs ? ", from " : "",
               differs ? results_text(result, "name") : "", json_string_value(settings));
        json_object_set(printed, name, settings);
    }
}

static void print_named_figure(const json_t *result, const json_t *figure)
{
    printf("  => %s, ", results_text(result, "name"));
    print_figure(figure);
}

/* Prints the remarks and warnings of several cases, and then their figures that have `key`. */
static void print_footer(const json_t *cases, size_t first, const char *key)
{
    for (size_t i = first; i < json_array_size(cases); i++) {
        print_remark(json_array_get(cases, i));
        warn_of_stolen_time(json_array_get(cases, i));
    }
    for (size_t i = first; i < json_array_size(cases); i++) {
        const json_t *figures = json_object_get(json_array_get(cases, i), "figures");
        for (size_t j = 0; j < json_array_size(figures); j++) {
            if (json_object_get(json_array_get(figures, j), key) != NULL)
                print_named_figure(json_array_get(cases, i), json_array_get(figures, j));
        }
    }
    (void)fflush(stdout);
}

void table_print_grid(const struct suite *suite, const json_t *cases, size_t first)
{
    struct grid grid = {suite, json_array(), 0};
    size_t end = json_array_size(cases);
    for (size_t i = first; i < end; i++)
        add_columns(&grid, json_array_get(cases, i));

    printf("\n%s: %s\n%*s", suite->name, suite->summary, grid.name_width, "");
    for (size_t i = 0; i < json_array_size(grid.columns); i++) {
        const json_t *column = json_array_get(grid.columns, i);
        printf("%*s", column_width(column), results_text(column, "name"));
    }
    putchar('\n');
    for (size_t i = first; i < end; i++)
        print_row(&grid, json_array_get(cases, i));
    json_decref(grid.columns);

    json_t *printed = json_object();
    for (size_t i = first; i < end; i++)
        print_settings(json_array_get(cases, i), printed);
    json_decref(printed);
    print_footer(cases, first, "target");
}

static void print_overview_row(const struct suite *suite, const json_t *cases, const char *name)
{
    printf("\n%-*s", OVERVIEW_NAME_COLUMNS, name);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *subjects = json_object_get(json_array_get(cases, i), "subjects");
        const json_t *subject = results_find(subjects, name);
        printf("%*s%*s", OVERVIEW_METRIC_COLUMNS,
               has_run(subject) ? format_median(subject, suite->metric).text : "failed",
               OVERVIEW_CPU_COLUMNS, format_median(subject, "cpu").text);
    }
}

void table_print_overview(const struct suite *suite, const json_t *cases, size_t first)
{
    printf("\n%s: %s\n", suite->name, suite->summary);
    json_t *measured = json_array();
    for (size_t i = first; i < json_array_size(cases); i++) {
        json_t *result = json_array_get(cases, i);
        if (json_object_get(result, "skipped") != NULL)
            printf("%s  skipped: %s\n", results_text(result, "name"),
                   results_text(result, "skipped"));
        else
            json_array_append(measured, result);
    }

    printf("%*s", OVERVIEW_NAME_COLUMNS, "");
    for (size_t i = 0; i < json_array_size(measured); i++)
        printf("%*s", OVERVIEW_METRIC_COLUMNS + OVERVIEW_CPU_COLUMNS,
               results_text(json_array_get(measured, i), "regime"));
    printf("\n%*s", OVERVIEW_NAME_COLUMNS, "");
    for (size_t i = 0; i < json_array_size(measured); i++)
        printf("%*s%*s", OVERVIEW_METRIC_COLUMNS, suite->metric, OVERVIEW_CPU_COLUMNS, "cpu");
    const json_t *subjects = json_object_get(json_array_get(measured, 0), "subjects");
    for (size_t i = 0; i < json_array_size(subjects); i++)
        print_overview_row(suite, measured, results_text(json_array_get(subjects, i), "name"));
    puts("\n");
    print_footer(measured, 0, "rivals");
    json_decref(measured);
}

void table_print_summary(const json_t *cases)
{
    unsigned met = 0;
    unsigned missed = 0;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *figures = json_object_get(json_array_get(cases, i), "figures");
        for (size_t j = 0; j < json_array_size(figures); j++) {
            const json_t *is_met = json_object_get(json_array_get(figures, j), "met");
            met += json_is_true(is_met);
            if (!json_is_false(is_met))
                continue;
            if (missed++ == 0)
                puts("\nMissed:");
            print_named_figure(json_array_get(cases, i), json_array_get(figures, j));
            print_remark(json_array_get(cases, i));
        }
    }
    if (met + missed != 0)
        printf("\n%u of %u targets met.\n", met, met + missed);
}
