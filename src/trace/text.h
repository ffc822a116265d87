/*
 * Writes JSON values without stdio, so that the program's locale cannot affect them. Each lull_put_
 * function returns the end of what it wrote. The caller must provide enough room.
 */
#ifndef LULL_TRACE_TEXT_H
#define LULL_TRACE_TEXT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The length of the longest escape sequence for one byte. */
enum {
    LULL_TEXT_MAX_EXPANSION = sizeof "\\u001f" - 1
};

/*
 * Copies as much of `text` as fits, with a NUL, without splitting a UTF-8 character. NULL is
 * treated as "". Returns the length of the copy.
 */
size_t lull_text_copy(char *to, size_t size, const char *text);

static inline char *lull_put_literal(char *at, const char *literal)
{
    return mempcpy(at, literal, strlen(literal));
}

/* Clamps the number to INT64_MAX, which is the limit of many JSON parsers. */
char *lull_put_number(char *at, uint64_t number);

char *lull_put_signed(char *at, int number);

/* Writes a time in microseconds, the format's unit, with three decimals. */
char *lull_put_time(char *at, uint64_t ns);

/* Writes the contents of a JSON string. A byte that is not valid UTF-8 becomes the text \xNN. */
char *lull_put_text(char *at, const char *text);

#endif
