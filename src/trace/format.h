/*
 * Formats events in the Chrome trace-event format. docs/trace.md lists the fields. Every later
 * release must be able to read stored traces, so events and fields may be added, but none may
 * change its meaning.
 */
#ifndef LULL_TRACE_FORMAT_H
#define LULL_TRACE_FORMAT_H

#include "trace/ring.h"

/* Writes the process's name. Call it before the other functions. */
void lull_format_process(void);

void lull_format_slot(const struct lull_trace_slot *slot);

void lull_format_thread(pid_t thread, const char *name);

/* Writes counters of the whole process. `category` and the names must not need escaping. */
void lull_format_totals(const char *category, const char *name, uint64_t time,
                        const struct lull_trace_count *counts, size_t count);

#endif
