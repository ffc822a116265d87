/*
 * Events as the Chrome trace-event format spells them; docs/trace.md lists the fields. Stored
 * traces must open in every later release: add events and fields, and give none a new meaning.
 */
#ifndef LULL_TRACE_FORMAT_H
#define LULL_TRACE_FORMAT_H

#include "trace/ring.h"

/* Names the process. It comes before the others. */
void lull_format_process(void);

void lull_format_slot(const struct lull_trace_slot *slot);

void lull_format_thread(pid_t thread, const char *name);

/* Totals of the whole process. `category` and the names need no escapes. */
void lull_format_totals(const char *category, const char *name, uint64_t time,
                        const struct lull_trace_count *counts, size_t count);

#endif
