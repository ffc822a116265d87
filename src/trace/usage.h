/* Where the process's CPU time has gone, and how long its threads have queued for a CPU. */
#ifndef LULL_TRACE_USAGE_H
#define LULL_TRACE_USAGE_H

#include <stdbool.h>
#include <stdint.h>

/* A wait has used this much CPU time. Async-signal-safe. */
void lull_usage_note_waiting(uint64_t cpu_ns);

/* The rest is for whoever writes the log. Everything counts from here. */
void lull_usage_begin(void);

/* Writes the totals so far, and the names of new threads. */
void lull_usage_sample(uint64_t now);

/* Whether the last sample found that every other thread had ended. */
bool lull_usage_is_alone(void);

/* In the child of a fork. */
void lull_usage_forget(void);

#endif
