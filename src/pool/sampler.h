/*
 * Finds how long the application's threads wait for a CPU, at a cost that does not grow with their
 * number. Only threads that run can wait, so it watches a few of those. It goes through all the
 * threads, by their CPU clocks, only when the process has used time that the watched ones have not.
 */
#ifndef LULL_POOL_SAMPLER_H
#define LULL_POOL_SAMPLER_H

#include "pool/budget.h"
#include "sys/affinity.h"

enum {
    LULL_SAMPLER_WATCHED = 24
};

struct lull_thread_time {
    pid_t thread;
    uint64_t cpu_ns;
    uint64_t recent_ns; /* since the sweep before */
};

struct lull_thread_times {
    struct lull_thread_time *threads; /* in order of their numbers */
    size_t count;
    size_t capacity;
};

struct lull_watched {
    pid_t thread;
    unsigned stands_for; /* threads, itself among them */
    uint64_t cpu_ns;
    uint64_t waited_ns;
    uint64_t ran_ns; /* in the last sample */
    uint64_t ran_at; /* the last sample in which it did */
};

/* All zeroes is the first state. */
struct lull_sampler {
    struct lull_watched watched[LULL_SAMPLER_WATCHED];
    unsigned watched_count;
    struct lull_thread_times swept;
    uint64_t sweeps;
    uint64_t next_sweep;
    uint64_t sweep_cost_ns; /* in the last sample */
    uint64_t process_ns;
    uint64_t pool_ns;
    uint64_t others_ns;    /* the CPU time of threads that are not the pool's, since the sweep */
    uint64_t explained_ns; /* how much of that the watched threads used */
};

/* The pool's own threads. */
struct lull_sampler_pool {
    const pid_t *threads;
    size_t count;
    uint64_t cpu_ns; /* so far, with those that have ended */
};

/*
 * Sets the sample's application_ns, waiting_ns and stalled, for the time since the last call, and
 * adds to `cpus` those that the threads which ran may use.
 */
void lull_sampler_read(struct lull_sampler *sampler, const struct lull_sampler_pool *pool,
                       uint64_t now, struct lull_budget_sample *sample, struct lull_cpu_mask *cpus);

void lull_sampler_free(struct lull_sampler *sampler);

#endif
