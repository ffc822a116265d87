/*
 * What waits record while the event log is on, or if they are measured: those that were long,
 * changes of regime, and the CPU time that they use. Async-signal-safe.
 */
#ifndef LULL_WAIT_TRACING_H
#define LULL_WAIT_TRACING_H

#include "wait/wait.h"

/* At a wait's first step. */
void lull_wait_trace_start(struct lull_wait *wait);

/* A slice of spinning, or the eager stage, has run out. */
void lull_wait_trace_slice(uint64_t elapsed_ns);
void lull_wait_trace_eager_end(const struct lull_wait *wait);

/* After each decision. */
void lull_wait_trace_action(struct lull_wait *wait);

/* After a yield or a sleep. */
void lull_wait_trace_return(struct lull_wait *wait, uint64_t elapsed_ns);

#endif
