/*
 * The pieces of a trace's JSON, written without stdio: the program's locale must not reach them.
 * Each lull_put_ function returns the end of what it wrote, and the caller sees to the room.
 */
#ifndef LULL_TRACE_TEXT_H
#define LULL_TRACE_TEXT_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The most that one byte of a text becomes. */
enum {
    LULL_TEXT_GROWTH = sizeof "\\u001f" - 1
};

/* Copies what fits, with a NUL, and splits no character. NULL is "". Returns the length. */
size_t lull_text_copy(char *to, size_t size, const char *text);

static inline char *lull_put_literal(char *at, const char *literal)
{
    return mempcpy(at, literal, strlen(literal));
}

/* No more than INT64_MAX, where many readers of JSON stop. */
char *lull_put_number(char *at, uint64_t number);

char *lull_put_signed(char *at, int number);

/* In microseconds, the format's unit, with three decimals. */
char *lull_put_time(char *at, uint64_t ns);

/* The inside of a JSON string. A byte that is no part of a UTF-8 character reads as \xNN. */
char *lull_put_text(char *at, const char *text);

#endif
