/*
 * Splits the process's CPU time between the application, workers, waiting and tracing, and measures
 * how long its threads have been queued for a CPU.
 */
#ifndef LULL_TRACE_USAGE_H
#define LULL_TRACE_USAGE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A pool's worker, whose time is counted separately. The fields are private to trace/usage.c. */
struct lull_trace_worker {
    struct lull_trace_worker *next;
    pid_t thread;
    clockid_t clock;
};

/* A worker's thread calls these first and last. Both take a lock. */
void lull_trace_worker_begin(struct lull_trace_worker *worker);
void lull_trace_worker_end(struct lull_trace_worker *worker);

/* Adds CPU time that a wait has used, unless the thread is a worker. Async-signal-safe. */
void lull_usage_add_waiting(uint64_t cpu_ns);

/* Starts counting from zero. This function and those below are for the trace writer. */
void lull_usage_begin(void);

/*
 * Writes the totals so far, and the names of new threads. Returns whether all of the program's
 * threads have ended.
 */
bool lull_usage_sample(uint64_t now);

/* Clears the list of workers in a forked child. */
void lull_usage_reset_in_child(void);

#endif
