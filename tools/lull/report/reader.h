/*
 * Reads the events of a trace one at a time, in constant memory. The reader only finds where each
 * object of the outer array ends, and Jansson parses that object.
 */
#ifndef LULL_CLI_REPORT_READER_H
#define LULL_CLI_REPORT_READER_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    READER_MAX_EVENT_BYTES = 64 * 1024
};

enum reader_result {
    READER_EVENT,
    READER_END,
    READER_TRUNCATED,  /* the file stops before its closing bracket */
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
    size_t filled;
    char buffer[2 * READER_MAX_EVENT_BYTES];
};

/* The reader stops after `size` bytes, so that it does not chase a trace that is still growing. */
void reader_init(struct reader *reader, FILE *file, uint64_t size);

/* Call it until the result is not READER_EVENT. The caller must release each event. */
enum reader_result reader_next(struct reader *reader, json_t **event);

#endif
