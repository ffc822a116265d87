#include "values.h"

#include "cli.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* The limit for each key of a path, other than its last. */
#define MAX_KEY_BYTES 32

void *allocate(size_t bytes)
{
    void *memory = malloc(bytes > 0 ? bytes : 1);
    if (memory == NULL) {
        exit(cli_error(EXIT_FAILURE, "out of memory"));
    }
    return memory;
}

void values_init(void)
{
    json_set_alloc_funcs(allocate, free);
}

json_t *value_at(const json_t *object, const char *path)
{
    for (const char *dot = NULL; (dot = strchr(path, '.')) != NULL; path = dot + 1) {
        char key[MAX_KEY_BYTES];
        (void)snprintf(key, sizeof key, "%.*s", (int)(dot - path), path);
        object = json_object_get(object, key);
    }
    return json_object_get(object, path);
}

double number_at(const json_t *object, const char *path)
{
    return json_number_value(value_at(object, path));
}

const char *text_at(const json_t *object, const char *path)
{
    const char *text = json_string_value(value_at(object, path));
    return text != NULL ? text : "";
}

json_t *whole(double number)
{
    return json_integer(fabs(number) < (double)INT64_MAX ? llround(number) : INT64_MAX);
}

void add_to(json_t *object, const char *key, double amount)
{
    json_object_set_new(object, key,
                        whole(json_number_value(json_object_get(object, key)) + amount));
}

json_t *object_at(json_t *object, const char *key)
{
    if (json_object_get(object, key) == NULL) {
        json_object_set_new(object, key, json_object());
    }
    return json_object_get(object, key);
}

struct ranked {
    double number;
    size_t index;
    json_t *value;
};

static int compare_ranks(const void *first, const void *second)
{
    const struct ranked *one = first;
    const struct ranked *other = second;
    if (one->number != other->number) {
        return one->number > other->number ? -1 : 1;
    }
    return one->index < other->index ? -1 : 1;
}

void sort_by(json_t *array, const char *path)
{
    size_t count = json_array_size(array);
    struct ranked *ranks = allocate(count * sizeof *ranks);
    for (size_t index = 0; index < count; index++) {
        json_t *value = json_incref(json_array_get(array, index));
        ranks[index] = (struct ranked){number_at(value, path), index, value};
    }
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    for (size_t index = 0; index < count; index++) {
        json_array_set_new(array, index, ranks[index].value);
    }
    free(ranks);
}

double sum_values(json_t *object)
{
    double sum = 0;
    EACH_MEMBER(key, value, object) {
        sum += json_number_value(value);
    }
    return sum;
}
