/*
 * Recording events. Each call copies one event to the ring buffer, or counts it as dropped, and
 * does nothing while tracing is off. An event appears on the calling thread's track.
 *
 * These calls never allocate, lock or wait. They are async-signal-safe and preserve errno. Times
 * are on the scale of lull_now(). Strings are copied, may contain any bytes, and may be NULL.
 */
#ifndef LULL_TRACE_EVENTS_H
#define LULL_TRACE_EVENTS_H

#include "sys/cpu.h"
#include "sys/private.h"
#include "trace/types.h"

/* Defining this as 0 builds a library that records nothing, to measure the cost of the hooks. */
#ifndef LULL_TRACE_HOOKS
#define LULL_TRACE_HOOKS 1
#endif

extern __attribute__((visibility("hidden"))) atomic_bool lull_trace_is_on;

/*
 * Whether tracing is on. Callers check it only to avoid gathering an event's arguments. It cannot
 * be used outside liblull.
 */
static inline bool lull_tracing(void)
{
    return LULL_TRACE_HOOKS && LULL_UNLIKELY(LULL_GET(&lull_trace_is_on));
}

/* Records a task that has finished running. */
void lull_trace_task(const struct lull_trace_task *task);

/* Records that a worker paused to stay within the CPU budget, inside a task or between two. */
void lull_trace_pause(uint64_t start, uint64_t end);

/* Records a stop or a handshake. The requester calls it after the resume. */
void lull_trace_stop(const struct lull_trace_stop *stop);

/* Records a long wait, of which `sleep_ns` was spent asleep. `name` is the call's name or NULL. */
void lull_trace_wait(const char *name, uint64_t start, uint64_t end, uint64_t sleep_ns,
                     bool timed_out);

/* Records a change of regime: the thread's waits now usually end in a different action. */
void lull_trace_regime(uint64_t time, const char *regime, const char *reason);

/*
 * Records the calling thread's name, since the thread may exit before the writer finds it in /proc.
 * A thread's first event does this automatically.
 */
void lull_trace_name_thread(void);

/* Records the process's rank, and the size of its job. */
LULL_PRIVATE void lull_trace_rank(int rank, int size);

/* Records the current values of an object's counters. */
LULL_PRIVATE void lull_trace_counters(const struct lull_trace_probe *probe,
                                      const struct lull_trace_count *counts, size_t count);

/* Records that the pool which owns the probe has started or stopped being throttled. */
void lull_trace_throttle(const struct lull_trace_probe *pool, uint64_t time, bool throttled);

/* Call it in a forked child, where the calling thread has a new id. */
void lull_events_reset_in_child(void);

#endif
