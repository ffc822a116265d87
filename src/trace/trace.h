/*
 * The event log, as the other parts feed it. lull_init() starts it if LULL_TRACE is set,
 * so an object that is created after that call is traced for all of its life or not at all.
 *
 * Every call does nothing while the log is off. Ask lull_tracing() only to save gathering the
 * arguments. Times are on lull_now()'s scale. Texts may hold any bytes, may be NULL, and are
 * copied.
 */
#ifndef LULL_TRACE_TRACE_H
#define LULL_TRACE_TRACE_H

#include "sys/cpu.h"
#include "sys/private.h"

#include <sys/types.h>
#include <time.h>

enum {
    LULL_TRACE_VERSION = 1,
    /* With the NUL. A longer text is cut between two characters. */
    LULL_TRACE_KIND_BYTES = 64,
    LULL_TRACE_NAME_BYTES = 256
};

/* 0 makes a library that records nothing, against which the hooks' cost is measured. */
#ifndef LULL_TRACE_HOOKS
#define LULL_TRACE_HOOKS 1
#endif

/* The condition of a hook. */
#define LULL_HOOK(condition) (LULL_TRACE_HOOKS && LULL_UNLIKELY(condition))

extern __attribute__((visibility("hidden"))) atomic_bool lull_trace_is_on;

/* Inside liblull alone. */
static inline bool lull_tracing(void)
{
    return LULL_HOOK(atomic_load_explicit(&lull_trace_is_on, memory_order_relaxed));
}

/*
 * Events. Each is copied to a queue, or counted as dropped. None of these calls allocates, locks or
 * waits; they are async-signal-safe and keep errno. An event goes on the calling thread's track.
 */

struct lull_trace_task {
    const char *kind;
    const char *name;
    uint64_t start;
    uint64_t end;
    uint64_t queued_ns;    /* from the submit to `start` */
    uint64_t cpu_ns;       /* less that of the tasks that ran inside it */
    uint64_t paused_ns;    /* in checkpoints */
    uint64_t weight;       /* its own */
    uint64_t queue_length; /* the tasks that were still queued at `start` */
    uint64_t queue_weight; /* and their weight */
    uint64_t memory;       /* the bytes that it reported, if `has_memory` */
    int priority;
    int worker; /* its number in the pool, or -1 if the thread that waited for the task ran it */
    bool has_memory;
    bool cancelled; /* while it ran */
};

/* After a task has run. */
void lull_trace_task(const struct lull_trace_task *task);

/* After a worker has paused for the budget's sake, in a task or between two. */
void lull_trace_pause(uint64_t start, uint64_t end);

struct lull_trace_stop {
    uint64_t start;        /* the request */
    uint64_t stopped;      /* the last thread stopped, or the deadline passed */
    uint64_t resuming;     /* the resume began */
    uint64_t end;          /* the resume returned */
    unsigned threads;      /* that were attached */
    unsigned signals;      /* that were sent */
    pid_t last_thread;     /* the one that stopped last, or a late one; 0 if none was waited for */
    const char *last_name; /* NULL for the kernel's name of that thread */
    bool timed_out;
    bool handshake; /* of one thread alone */
};

/* After the resume, by the requester. */
void lull_trace_stop(const struct lull_trace_stop *stop);

/* After a long wait inside the call `name`, or NULL, of which `sleep_ns` was spent asleep. */
void lull_trace_wait(const char *name, uint64_t start, uint64_t end, uint64_t sleep_ns,
                     bool timed_out);

/* The way in which the thread's waits end has changed. */
void lull_trace_regime(uint64_t time, const char *regime, const char *reason);

/* Gives the calling thread's name, which it may not live to show in /proc. Its first event does. */
void lull_trace_name_thread(void);

/* The process's place in a job. */
LULL_PRIVATE void lull_trace_rank(int rank, int size);

/*
 * Counters. An object that has some owns a probe, whose `read` hands them to lull_trace_counters().
 * The log's thread calls `read` about ten times a second, and lull_trace_probe_remove() calls it a
 * last time. It may take a lock, which the callers of add and remove must then not hold.
 */
struct lull_trace_probe {
    const char *part; /* such as "pool" or "job" */
    void (*read)(const struct lull_trace_probe *probe, void *arg);
    void *arg;
    /* The log's own; zero at first. */
    struct lull_trace_probe *next;
    uint64_t id;
    bool leaving;
};

/* These two take a lock. Removing a probe that was never added does nothing. */
LULL_PRIVATE void lull_trace_probe_add(struct lull_trace_probe *probe);
LULL_PRIVATE void lull_trace_probe_remove(struct lull_trace_probe *probe);

struct lull_trace_count {
    const char *name; /* lower case; that of a time ends in "_ns", and that of a size in "bytes" */
    uint64_t total;   /* since the object was created: the report adds up the last of each object */
};

/* An event like those above. */
LULL_PRIVATE void lull_trace_counters(const struct lull_trace_probe *probe,
                                      const struct lull_trace_count *counts, size_t count);

/* An event: the pool that owns the probe begins or ends a time of being held to its share. */
void lull_trace_throttle(const struct lull_trace_probe *pool, uint64_t time, bool throttled);

/* Workers, whose time is told apart from the application's. The fields are the log's own. */
struct lull_trace_worker {
    struct lull_trace_worker *next;
    pid_t thread;
    clockid_t clock;
};

/* The first and the last thing that a worker's thread does. They take a lock. */
void lull_trace_worker_begin(struct lull_trace_worker *worker);
void lull_trace_worker_end(struct lull_trace_worker *worker);

/* The log's own thread, which is no part of the application; or 0. */
pid_t lull_trace_writer_tid(void);

#endif
