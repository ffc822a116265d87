/* The types and limits that the files of src/trace share with the parts that record events. */
#ifndef LULL_TRACE_TYPES_H
#define LULL_TRACE_TYPES_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>
#include <sys/types.h>

#define LULL_TRACE_THREAD_NAME "lull-trace"

enum {
    LULL_TRACE_VERSION = 1,
    /* These sizes include the NUL. A longer string is truncated between two characters. */
    LULL_TRACE_KIND_BYTES = 64,
    LULL_TRACE_NAME_BYTES = 256
};

/* One run of a pool's task. */
struct lull_trace_task {
    const char *kind;
    const char *name;
    uint64_t start;
    uint64_t end;
    uint64_t queued_ns;    /* from its submission to `start` */
    uint64_t cpu_ns;       /* without the CPU time of tasks that ran inside it */
    uint64_t paused_ns;    /* time spent paused in checkpoints */
    uint64_t weight;       /* the task's own weight */
    uint64_t queue_length; /* the number of tasks that were still queued at `start` */
    uint64_t queue_weight; /* the total weight of those tasks */
    uint64_t memory;       /* the bytes that the task reported, if `has_memory` */
    int priority;
    int worker; /* the worker's index, or -1 if the thread that waited for the task ran it */
    bool has_memory;
    bool cancelled; /* it was cancelled while it ran */
};

/* One stop of the world, or one handshake. */
struct lull_trace_stop {
    uint64_t start;        /* when the stop was requested */
    uint64_t stopped;      /* when the last thread stopped, or the deadline passed */
    uint64_t resuming;     /* when the resume began */
    uint64_t end;          /* when the resume returned */
    unsigned threads;      /* the number of attached threads */
    unsigned signals;      /* the number of signals sent */
    pid_t last_thread;     /* the last thread to stop, or a late one; 0 if none was waited for */
    const char *last_name; /* that thread's name, or NULL to use the kernel's name for it */
    bool timed_out;
    bool handshake; /* only one thread was stopped */
};

/*
 * An object that has counters owns a probe, whose `read` passes them to lull_trace_counters(). The
 * trace writer calls `read` about ten times a second, and lull_trace_probe_remove() calls it one
 * last time. `read` may take a lock, as long as the callers of lull_trace_probe_add() and
 * lull_trace_probe_remove() do not hold that lock.
 */
struct lull_trace_probe {
    const char *part; /* such as "pool" or "job" */
    void (*read)(const struct lull_trace_probe *probe, void *arg);
    void *arg;
    /* The remaining fields are private to src/trace, and must start as zero. */
    LIST_ENTRY(lull_trace_probe) link;
    uint64_t id;
    bool is_final;
};

struct lull_trace_count {
    const char *name; /* lower case; it ends in "_ns" for a time, and in "bytes" for a size */
    uint64_t total;   /* since the object was created; the report sums each object's last total */
};

#endif
