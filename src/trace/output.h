/*
 * The trace's file. One thread at a time uses it.
 *
 * It is whole JSON after every write, since a write replaces the closing bracket and brings a new
 * one. Its first event has a fixed length and is rewritten in place, so the count of dropped events
 * reaches even a disk that is full.
 */
#ifndef LULL_TRACE_OUTPUT_H
#define LULL_TRACE_OUTPUT_H

#include <stdbool.h>
#include <stdint.h>

enum {
    LULL_OUTPUT_EVENT_BYTES = 4096
};

/* Makes the folder if need be, and a new file in it. Returns 0 or -errno. */
int lull_output_open(char *folder);

/* Room for one event, which holds no newline; lull_output_commit() takes its end. */
char *lull_output_begin(void);
void lull_output_commit(const char *end);

/* Writes what has been committed. `dropped` counts the events that never came this far. */
void lull_output_flush(uint64_t dropped, bool ended);

/* Writes nothing, so the child of a fork can call it. */
void lull_output_close(void);

#endif
