/*
 * Takes the events of a trace one at a time, in constant memory. It only finds where each object of
 * the outer array ends; Jansson parses it.
 */
#ifndef LULL_REPORT_READER_H
#define LULL_REPORT_READER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    READER_MOST_EVENT_BYTES = 64 * 1024
};

enum reader_result {
    READER_EVENT,
    READER_END,
    READER_CUT,        /* the file stops before its closing bracket */
    READER_BAD,        /* `problem` says what is wrong at `line` */
    READER_UNREADABLE, /* errno says why */
};

struct reader {
    uint64_t line;       /* where the last event began, or where the cut or the problem is */
    uint64_t bytes_read; /* from the file */
    char problem[JSON_ERROR_TEXT_LENGTH];

    FILE *file;
    uint64_t size;
    uint64_t next_line;
    bool opened;
    size_t next;
    size_t held;
    char buffer[2 * READER_MOST_EVENT_BYTES];
};

/* It reads at most `size` bytes, so a trace that is still growing ends where it did. */
void reader_init(struct reader *reader, FILE *file, uint64_t size);

/* Call it until it returns something else than READER_EVENT. The caller releases each event. */
enum reader_result reader_next(struct reader *reader, json_t **event);

#endif
