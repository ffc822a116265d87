/* Groups a suite's cases by the parts of their names, and prints them as a matrix. */
#include "harness/matrix.h"

#include "harness/results.h"

#include <string.h>

enum {
    ROW_NAME_COLUMNS = 24,
    CELL_COLUMNS = 15
};

/*
 * Returns the object in `parent` whose key is the first `length` bytes of `key`, adding it if
 * needed.
 */
static json_t *get_or_add(json_t *parent, const char *key, size_t length)
{
    char name[CASE_NAME_BYTES] = "";
    bench_append(name, sizeof name, "%.*s", (int)length, key);
    if (json_object_get(parent, name) == NULL)
        json_object_set_new(parent, name, json_object());
    return json_object_get(parent, name);
}

static const char *reason_for_no_value(const json_t *result)
{
    const json_t *subjects = json_object_get(result, "subjects");
    for (size_t i = 0; i < json_array_size(subjects); i++) {
        const char *status = results_text(json_array_get(subjects, i), "status");
        if (strcmp(status, "ok") != 0)
            return status;
    }
    return "skipped";
}

static void print_cell(const json_t *result)
{
    const json_t *figure = json_array_get(json_object_get(result, "figures"), 0);
    if (json_object_get(figure, "value") == NULL)
        printf("%*s ", CELL_COLUMNS - 1, result != NULL ? reason_for_no_value(result) : "-");
    else
        printf("%*.2f%c", CELL_COLUMNS - 1, results_number(figure, "value"),
               json_is_false(json_object_get(figure, "met")) ? '*' : ' ');
}

static void print_block(const char *name, json_t *rows, json_t *regimes)
{
    printf("\n%-*s", ROW_NAME_COLUMNS, name);
    for (void *at = json_object_iter(regimes); at != NULL; at = json_object_iter_next(regimes, at))
        printf("%*s ", CELL_COLUMNS - 1, json_object_iter_key(at));
    for (void *row = json_object_iter(rows); row != NULL; row = json_object_iter_next(rows, row)) {
        printf("\n  %-*s", ROW_NAME_COLUMNS - 2, json_object_iter_key(row));
        for (void *at = json_object_iter(regimes); at != NULL;
             at = json_object_iter_next(regimes, at))
            print_cell(json_object_get(json_object_iter_value(row), json_object_iter_key(at)));
    }
    putchar('\n');
}

void matrix_print(const struct suite *suite, const json_t *cases, size_t first)
{
    json_t *blocks = json_object();
    json_t *regimes = json_object();
    for (size_t i = first; i < json_array_size(cases); i++) {
        json_t *result = json_array_get(cases, i);
        const char *name = results_text(result, "name");
        const char *regime = results_text(result, "regime");
        const char *program = strrchr(name, '/') + 1;
        json_t *rows = get_or_add(blocks, name, (size_t)(program - name) - strlen(regime) - 2);
        json_object_set(get_or_add(rows, program, strlen(program)), regime, result);
        json_object_set_new(regimes, regime, json_null());
    }
    printf("\n%s: %s; * marks a missed target\n", suite->name, suite->summary);
    for (void *at = json_object_iter(blocks); at != NULL; at = json_object_iter_next(blocks, at))
        print_block(json_object_iter_key(at), json_object_iter_value(at), regimes);
    json_decref(regimes);
    json_decref(blocks);
    (void)fflush(stdout);
}
