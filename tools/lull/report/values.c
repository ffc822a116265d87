#include "report/values.h"

#include <limits.h>
#include <locale.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

void *allocate(size_t bytes)
{
    void *memory = malloc(bytes > 0 ? bytes : 1);
    if (memory == NULL) {
        fputs("lull report: out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

void values_init(void)
{
    json_set_alloc_funcs(allocate, free);
    /* Traces are UTF-8 whatever the user's locale is. */
    setlocale(LC_CTYPE, "C.UTF-8");
}

json_t *value_at(const json_t *object, const char *path)
{
    for (const char *dot = NULL; (dot = strchr(path, '.')) != NULL; path = dot + 1) {
        struct phrase key;
        (void)snprintf(key.text, sizeof key.text, "%.*s", (int)(dot - path), path);
        object = json_object_get(object, key.text);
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
    size_t place;
    json_t *value;
};

static int compare_ranks(const void *first, const void *second)
{
    const struct ranked *one = first;
    const struct ranked *other = second;
    if (one->number != other->number) {
        return one->number > other->number ? -1 : 1;
    }
    return one->place < other->place ? -1 : 1;
}

void sort_by(json_t *array, const char *path)
{
    size_t count = json_array_size(array);
    struct ranked *ranks = allocate(count * sizeof *ranks);
    for (size_t place = 0; place < count; place++) {
        json_t *value = json_incref(json_array_get(array, place));
        ranks[place] = (struct ranked){number_at(value, path), place, value};
    }
    qsort(ranks, count, sizeof *ranks, compare_ranks);
    for (size_t place = 0; place < count; place++) {
        json_array_set_new(array, place, ranks[place].value);
    }
    free(ranks);
}

struct phrase say_count(double count)
{
    struct phrase digits;
    struct phrase phrase = {0};
    (void)snprintf(digits.text, sizeof digits.text, "%.0f", fmin(count, (double)INT64_MAX));
    char *at = phrase.text;
    for (const char *digit = digits.text; *digit != '\0'; digit++) {
        if (digit != digits.text && strlen(digit) % 3 == 0) {
            *at++ = ',';
        }
        *at++ = *digit;
    }
    return phrase;
}

/* To three digits, in the largest of the units that keeps it under 1000. */
static struct phrase say_in(double amount, double step, const char *const *units)
{
    const char *const *unit = units;
    for (; amount >= 999.5 && unit[1] != NULL; unit++) {
        amount /= step;
    }
    int decimals = unit == units ? 0 : (amount < 99.95) + (amount < 9.995);
    struct phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.*f %s", decimals, amount, *unit);
    return phrase;
}

struct phrase say_time(double ns)
{
    static const char *const units[] = {"ns", "µs", "ms", "s", NULL};
    return ns > 0 ? say_in(ns, 1000, units) : (struct phrase){"0"};
}

struct phrase say_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    return say_in(bytes, 1024, units);
}

struct phrase say_percent(double fraction)
{
    struct phrase phrase;
    double percent = 100 * fraction;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.*f%%", percent > 0 && percent < 9.95,
                   percent);
    return phrase;
}

struct phrase say_factor(double factor)
{
    struct phrase phrase;
    (void)snprintf(phrase.text, sizeof phrase.text, "%.*f", factor < 9.95, factor);
    return phrase;
}

/* These have no width, and reverse the text that follows them. */
static bool changes_direction(wchar_t character)
{
    return (character >= 0x202A && character <= 0x202E) ||
           (character >= 0x2066 && character <= 0x2069);
}

struct shown show(const char *text)
{
    static const char ellipsis[] = "...";
    struct shown shown = {.columns = 0};
    char *at = shown.text;
    while (*text != '\0' && at + MB_LEN_MAX + sizeof ellipsis < shown.text + sizeof shown.text) {
        wchar_t character = 0;
        mbstate_t state = {0};
        size_t bytes = mbrtowc(&character, text, strnlen(text, MB_LEN_MAX), &state);
        int width = bytes <= MB_LEN_MAX && !changes_direction(character) ? wcwidth(character) : -1;
        if (width >= 0) {
            at = mempcpy(at, text, bytes);
            text += bytes;
        } else {
            width = sprintf(at, "\\x%02x", (unsigned char)*text++);
            at += width;
        }
        shown.columns += width;
    }
    if (*text != '\0') {
        memcpy(at, ellipsis, sizeof ellipsis);
    }
    return shown;
}
