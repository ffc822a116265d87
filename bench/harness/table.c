#include "harness/table.h"

#include "harness/metric.h"
#include "harness/results.h"
#include "harness/stats.h"

#include <string.h>

enum {
    NAME_COLUMNS = 24,
    VALUE_COLUMNS = 11
};

void table_print_machine(const json_t *machine)
{
    printf("lull %s on %s, %.0f %s, Linux %s, clock %s\n", results_text(machine, "lull"),
           results_text(machine, "cpu"), results_number(machine, "cpus"),
           results_number(machine, "cpus") == 1 ? "CPU" : "CPUs", results_text(machine, "kernel"),
           results_text(machine, "clock"));
    if (results_number(machine, "quota") > 0)
        printf("A quota of %g CPUs binds this run, and slows whatever uses more.\n",
               results_number(machine, "quota"));
    json_t *settings = json_object_get(machine, "settings");
    for (void *at = json_object_iter(settings); at != NULL;
         at = json_object_iter_next(settings, at))
        printf("%s=%s is set.\n", json_object_iter_key(at),
               json_string_value(json_object_iter_value(at)));
    puts("Values are medians over the turns, with the quartiles in brackets. cpu is of one CPU.");
    (void)fflush(stdout);
}

static struct shown show_median(const json_t *subject, const char *metric)
{
    const json_t *samples = results_samples(subject, metric);
    if (samples == NULL)
        return (struct shown){"-"};
    return metric_show(metric, stats_quantile(samples, 0.5), false);
}

static struct shown show_field(const json_t *figure, const char *key)
{
    return metric_show(results_text(figure, "metric"), results_number(figure, key),
                       json_object_get(figure, "rivals") != NULL);
}

static void print_figure(const json_t *figure)
{
    printf("%s: ", results_text(figure, "name"));
    if (json_object_get(figure, "value") == NULL) {
        puts("not measured");
        return;
    }
    fputs(show_field(figure, "value").text, stdout);
    if (json_object_get(figure, "rival") != NULL)
        printf(" %s", results_text(figure, "rival"));
    printf(" [%s, %s]", show_field(figure, "low").text, show_field(figure, "high").text);
    if (json_object_get(figure, "target") != NULL)
        printf("; target at %s %s: %s",
               strcmp(results_text(figure, "better"), "lower") == 0 ? "most" : "least",
               show_field(figure, "target").text,
               json_is_true(json_object_get(figure, "met")) ? "met" : "MISSED");
    putchar('\n');
}

/* The kernel counts stolen time in steps of 10 ms, so a short case needs more than one. */
static void warn_of_stolen_time(const json_t *result)
{
    double stolen = results_number(result, "stolen_seconds");
    double percent = stolen > 0.015 ? 100 * stolen / results_number(result, "seconds") : 0;
    if (percent >= 5)
        printf("  The hypervisor took %.0f%% of the CPUs' time during %s, so run it again.\n",
               percent, results_text(result, "name"));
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
        printf("%*s", VALUE_COLUMNS, show_median(subject, json_object_iter_key(at)).text);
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
    (void)fflush(stdout);
}

struct grid {
    const struct suite *suite;
    json_t *columns; /* each subject's first appearance */
    int name_width;
};

static int column_width(const struct grid *grid, const json_t *subject)
{
    int width = (int)strlen(results_text(subject, "name"));
    int least = grid->suite->grid_shows_cpu ? 15 : (int)strlen("not installed");
    if (has_run(subject) && !grid->suite->grid_shows_cpu)
        least = VALUE_COLUMNS - 2;
    return 2 + (width > least ? width : least);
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
        char cell[2 * sizeof(struct shown)] = "";
        if (subject != NULL && !has_run(subject))
            words_append(cell, sizeof cell, "%s", results_text(subject, "status"));
        else if (grid->suite->grid_shows_cpu)
            words_append(cell, sizeof cell, "%s %6s", show_median(subject, grid->suite->grid).text,
                         show_median(subject, "cpu").text);
        else
            words_append(cell, sizeof cell, "%s", show_median(subject, grid->suite->grid).text);
        printf("%*s", column_width(grid, column), cell);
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

/* Prints each subject's settings where they first apply. `said` holds those of the last row. */
static void print_settings(const json_t *result, json_t *said)
{
    const json_t *subjects = json_object_get(result, "subjects");
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        const json_t *subject = json_array_get(subjects, i);
        const char *name = results_text(subject, "name");
        json_t *settings = json_object_get(subject, "settings");
        if (settings == NULL || !has_run(subject) ||
            json_equal(settings, json_object_get(said, name)))
            continue;
        bool differs = json_object_get(said, name) != NULL;
        printf("  %s%s%s: %s\n", name, differs ? ", from " : "",
               differs ? results_text(result, "name") : "", json_string_value(settings));
        json_object_set(said, name, settings);
    }
}

static void print_named_figure(const json_t *result, const json_t *figure)
{
    printf("  => %s, ", results_text(result, "name"));
    print_figure(figure);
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
        printf("%*s", column_width(&grid, column), results_text(column, "name"));
    }
    putchar('\n');
    for (size_t i = first; i < end; i++)
        print_row(&grid, json_array_get(cases, i));
    json_decref(grid.columns);

    json_t *said = json_object();
    for (size_t i = first; i < end; i++)
        print_settings(json_array_get(cases, i), said);
    json_decref(said);
    for (size_t i = first; i < end; i++)
        warn_of_stolen_time(json_array_get(cases, i));
    for (size_t i = first; i < end; i++) {
        const json_t *figures = json_object_get(json_array_get(cases, i), "figures");
        for (size_t j = 0; j < json_array_size(figures); j++) {
            if (json_object_get(json_array_get(figures, j), "target") != NULL)
                print_named_figure(json_array_get(cases, i), json_array_get(figures, j));
        }
    }
    (void)fflush(stdout);
}

void table_print_summary(const json_t *cases)
{
    unsigned met = 0;
    unsigned missed = 0;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        const json_t *figures = json_object_get(json_array_get(cases, i), "figures");
        for (size_t j = 0; j < json_array_size(figures); j++) {
            const json_t *verdict = json_object_get(json_array_get(figures, j), "met");
            met += json_is_true(verdict);
            if (!json_is_false(verdict))
                continue;
            if (missed++ == 0)
                puts("\nMissed:");
            print_named_figure(json_array_get(cases, i), json_array_get(figures, j));
        }
    }
    if (met + missed != 0)
        printf("\n%u of %u targets met.\n", met, met + missed);
}
