/* Formats numbers and untrusted text for people to read. */
#ifndef LULL_CLI_REPORT_FORMAT_H
#define LULL_CLI_REPORT_FORMAT_H

#include "values.h"

/* Strings are returned by value, so that several results can be arguments of one printf(). */
struct short_text {
    char text[32];
};

/* Formats as printf() does, and truncates the result to fit. */
struct short_text format_short(const char *format, ...) __attribute__((format(printf, 1, 2)));

struct short_text format_count(double count);
struct short_text format_time(double ns);
struct short_text format_bytes(double bytes);
struct short_text format_percent(double fraction);

/* Text that is safe to print, and its width in a terminal. */
struct escaped_text {
    char text[2048];
    int columns;
};

/*
 * Keeps printable UTF-8, and turns every other byte into \xNN so that a terminal cannot act on it.
 * Text that is too long is cut, and ends in "...".
 */
struct escaped_text escape(const char *text);

#endif
