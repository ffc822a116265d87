/*
 * The hooks through which a traced or measured wait records long waits, changes of regime and the
 * CPU time that it uses. Async-signal-safe.
 */
#ifndef LULL_WAIT_TRACING_H
#define LULL_WAIT_TRACING_H

#include "sys/private.h"
#include "wait/state.h"

/* Call it at the first step of a wait. */
void lull_wait_trace_start(struct lull_wait *wait);

/* Call it when a burst of spinning has ended. */
void lull_wait_trace_burst(uint64_t elapsed_ns);

/* Accounts for the spinning since the wait last read the clock, if this wait is a sample. */
void lull_wait_trace_untimed_spin(const struct lull_wait *wait);

/* Call it after each decision of the policy. */
void lull_wait_trace_action(struct lull_wait *wait);

/* Call it after each yield or sleep. */
void lull_wait_trace_return(struct lull_wait *wait, uint64_t elapsed_ns);

/* Call it when a wait that has `traces_end` set ends or times out. */
LULL_PRIVATE void lull_wait_trace_end(struct lull_wait *wait, bool timed_out);

#endif
