/*
 * Measures how long the application's threads wait for a CPU, at a cost that does not grow with
 * their number. Only threads that run can wait, so the sampler tracks a few of those. It scans the
 * CPU clocks of all threads only when the process has used CPU time that the tracked threads do not
 * account for.
 */
#ifndef LULL_POOL_SAMPLER_H
#define LULL_POOL_SAMPLER_H

#include "pool/budget.h"
#include "sys/affinity.h"

enum {
    LULL_SAMPLER_MAX_TRACKED = 24
};

struct lull_thread_time {
    pid_t thread;
    uint64_t cpu_ns;
    uint64_t recent_ns; /* CPU time since the previous scan */
};

struct lull_thread_times {
    struct lull_thread_time *threads; /* sorted by thread id */
    size_t count;
    size_t capacity;
};

struct lull_tracked_thread {
    pid_t thread;
    unsigned represents; /* how many threads it is a sample of, including itself */
    uint64_t cpu_ns;
    uint64_t waited_ns;
    uint64_t ran_ns; /* during the last sample */
    uint64_t ran_at; /* the time of the last sample in which it ran */
};

/* All zeroes is the initial state. */
struct lull_sampler {
    struct lull_tracked_thread tracked[LULL_SAMPLER_MAX_TRACKED];
    unsigned tracked_count;
    struct lull_thread_times scanned;
    uint64_t scans;
    uint64_t next_scan;
    uint64_t scan_cost_ns; /* during the last sample */
    uint64_t process_ns;   /* the process's CPU time that samples have accounted for */
    uint64_t pool_ns;      /* the pool's CPU time at the last sample */
    uint64_t others_ns;    /* CPU time of the application's threads since the last scan */
    uint64_t explained_ns; /* the part of `others_ns` that the tracked threads used */
};

/* The pool's own threads. */
struct lull_sampler_pool {
    const pid_t *threads;
    size_t count;
    uint64_t cpu_ns; /* their total CPU time, including threads that have exited */
};

/*
 * Sets the sample's application_ns, waiting_ns and stalled for the time since the last call. Adds
 * to `cpus` the affinity of each tracked thread that ran.
 */
void lull_sampler_read(struct lull_sampler *sampler, const struct lull_sampler_pool *pool,
                       uint64_t now, struct lull_budget_sample *sample, struct lull_cpu_mask *cpus);

void lull_sampler_free(struct lull_sampler *sampler);

#endif
