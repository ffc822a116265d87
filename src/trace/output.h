/*
 * The trace file. Only one thread may use it at a time.
 *
 * The file is valid JSON after every write, because each write overwrites the closing bracket and
 * ends with a new one. The first event has a fixed length and is rewritten in place, so the count
 * of dropped events can be updated even on a full disk.
 */
#ifndef LULL_TRACE_OUTPUT_H
#define LULL_TRACE_OUTPUT_H

#include <stdbool.h>
#include <stdint.h>

enum {
    LULL_OUTPUT_EVENT_BYTES = 4096
};

/* Creates the directory if necessary, and a new file in it. Returns 0 or -errno. */
int lull_output_open(char *directory);

/*
 * Returns a buffer of LULL_OUTPUT_EVENT_BYTES for one event, which must not contain a newline. Pass
 * the end of the event to lull_output_commit().
 */
char *lull_output_begin(void);
void lull_output_commit(const char *end);

/* Writes the committed events. `dropped` is the number of events lost before this stage. */
void lull_output_flush(uint64_t dropped, bool ended);

/* Closes the file without writing to it, so a forked child may call it. */
void lull_output_close(void);

#endif
