/* Helpers for reading and building Jansson's JSON values. */
#ifndef LULL_CLI_VALUES_H
#define LULL_CLI_VALUES_H

#include <jansson.h>
#include <stdbool.h>

/*
 * Like json_array_foreach() and json_object_foreach(), but these declare their own variables. Only
 * the innermost loop repeats; the others exist for their declarations.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are the names of variables. */
#define EACH_ELEMENT(element, array)                                                               \
    for (size_t element##_next = 0; element##_next == 0;)                                          \
        for (json_t * element; (element = json_array_get(array, element##_next++)) != NULL;)
#define EACH_MEMBER(key, value, object)                                                            \
    for (const char *key = ""; key != NULL; key = NULL)                                            \
        for (json_t * value; key != NULL; key = NULL)                                              \
            json_object_foreach(object, key, value)
/* NOLINTEND(bugprone-macro-parentheses) */

/* allocate() exits if memory runs out. After values_init(), so does every Jansson call. */
void *allocate(size_t bytes);
void values_init(void);

/* These look up a path of keys separated by dots. A missing value gives NULL, 0 or "". */
json_t *value_at(const json_t *object, const char *path);
double number_at(const json_t *object, const char *path);
const char *text_at(const json_t *object, const char *path);

/* Rounds to a JSON integer, saturating at INT64_MAX. */
json_t *whole(double number);

/* Adds `amount` to the integer under `key`. A missing one counts as 0. */
void add_to(json_t *object, const char *key, double amount);

/* Returns the object under `key`, and creates it if it is missing. */
json_t *object_at(json_t *object, const char *key);

/* Sorts the array by the number at `path`, largest first. The sort is stable. */
void sort_by(json_t *array, const char *path);

/* Returns the sum of all the numbers in an object. */
double sum_values(json_t *object);

/* Returns part / total, or 0 if the total is 0. */
static inline double share(double part, double total)
{
    return total > 0 ? part / total : 0;
}

#endif
