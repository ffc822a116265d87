/*
 * Decides how many workers may run. The decision is a pure function of the latest sample and of the
 * state that the previous call returned, so tests can drive it with simulated samples. Rates are
 * measured in CPUs.
 */
#ifndef LULL_POOL_BUDGET_H
#define LULL_POOL_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

/*
 * What happened since the previous sample. "The application" means every thread of the process
 * except the pool's, plus the tasks that those threads wait for.
 */
struct lull_budget_sample {
    uint64_t elapsed_ns;
    uint64_t application_ns; /* the application's CPU time */
    uint64_t waiting_ns;     /* time that its threads were runnable but not running */
    uint64_t worker_ns;      /* the workers' CPU time, without exempt tasks */
    /*
     * A thread is waiting for a CPU now, which the kernel adds to its waiting time only once it
     * runs.
     */
    bool stalled;
    double cpus;      /* CPUs available to the workers and the application together */
    unsigned limit;   /* the most workers that may be active; at least 1 */
    unsigned blocked; /* workers that hold a permit but sleep inside their tasks */
    unsigned share_percent;
};

/* The state carried from one decision to the next. All zeroes is the initial state. */
struct lull_budget {
    /*
     * Moving averages of the application's CPU use, its waiting and the workers' CPU use, over the
     * last `span_ns`.
     */
    double application;
    double waiting;
    double workers;
    double span_ns;
    /* 1 if the last sample's demand was far above the average, -1 if far below, or else 0. */
    int outlier;

    /* CPUs that other processes take, inferred from the application's waiting. */
    double foreign;
    double starved_ns; /* how long the application has recently been starved */
    /* CPU time that the workers have earned but not used; negative for a debt. */
    double credit_ns;

    /*
     * The workers' CPU time above their share, during the latest consecutive samples that show
     * waiting.
     */
    double excess_ns;

    /* The decision. */
    unsigned allowed; /* how many workers may run */
    bool throttled;   /* the workers get no more than their share */
    bool is_changing; /* the load is changing, so the next sample should come soon */
};

struct lull_budget lull_budget_decide(struct lull_budget budget,
                                      const struct lull_budget_sample *sample);

#endif
