/* Reading and making JSON values, and spelling them for people. */
#ifndef LULL_REPORT_VALUES_H
#define LULL_REPORT_VALUES_H

#include <jansson.h>
#include <stdbool.h>

/* These end the process if memory runs out. The second makes Jansson do the same. */
void *allocate(size_t bytes);
void values_init(void);

/* A path is keys with dots between them. What is missing is NULL, 0 or "". */
json_t *value_at(const json_t *object, const char *path);
double number_at(const json_t *object, const char *path);
const char *text_at(const json_t *object, const char *path);

/* The nearest integer that JSON's readers can hold. */
json_t *whole(double number);

/* Adds to the number under `key`, which starts at 0. */
void add_to(json_t *object, const char *key, double amount);

/* The object under `key`, which is made if it is missing. */
json_t *object_at(json_t *object, const char *key);

/* Largest first, by the number at `path`. Equals keep their order. */
void sort_by(json_t *array, const char *path);

/* 0 where `total` is. */
static inline double share(double part, double total)
{
    return total > 0 ? part / total : 0;
}

/* Returned by value, so that several can be the arguments of one call. */
struct phrase {
    char text[32];
};

struct phrase say_count(double count);
struct phrase say_time(double ns);
struct phrase say_bytes(double bytes);
struct phrase say_percent(double fraction);
struct phrase say_factor(double factor);

/*
 * Any bytes, as UTF-8 that a terminal or a page shows and does not obey: the rest becomes \xNN.
 * What is too long ends in "...".
 */
struct shown {
    char text[2048];
    int columns;
};

struct shown show(const char *text);

#endif
