/* The trace writer: the thread that moves events from the ring buffer to the trace file. */
#ifndef LULL_TRACE_WRITER_H
#define LULL_TRACE_WRITER_H

#include <sys/types.h>

/*
 * Starts the trace if LULL_TRACE is set and this process has not started one yet. Returns 0, or a
 * negative errno with an error message.
 */
int lull_trace_start(void);

/* Returns the writer's thread id, or 0. That thread does not count as the application's. */
pid_t lull_trace_writer_tid(void);

#endif
