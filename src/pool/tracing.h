/* Collects the trace event of each task. Only lull_task_trace_dequeue() needs the pool's lock. */
#ifndef LULL_POOL_TRACING_H
#define LULL_POOL_TRACING_H

#include <lull/pool.h>

/*
 * Free the result with free() or lull_task_trace_finish(). Returns NULL if out of memory, and the
 * task then runs untraced.
 */
struct lull_task_trace *lull_task_trace_create(const lull_task_options *options);

/* These record the stages of a task's life. The task must have a `trace`. */
void lull_task_trace_dequeue(lull_task *task);
void lull_task_trace_start(lull_task *task);
void lull_task_trace_finish(lull_task *task, bool has_run);

/* Records that the calling worker was paused by the throttle from `start` until now. */
void lull_task_trace_pause(uint64_t start);

#endif
