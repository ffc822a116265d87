/*
 * How many workers may run: a pure function of what was seen in the last few milliseconds and of
 * the state that the call before left. Rates are in CPUs.
 */
#ifndef LULL_POOL_BUDGET_H
#define LULL_POOL_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

/* "The application" is every thread of the process but the pool's, and tasks that it waits for. */
struct lull_budget_sample {
    uint64_t elapsed_ns;
    uint64_t application_ns; /* CPU time */
    uint64_t waiting_ns;     /* that the application's threads were runnable and not running */
    uint64_t worker_ns;      /* CPU time within the budget */
    bool stalled;            /* a thread is in a wait, which the kernel counts only when it ends */
    double cpus;             /* that the workers and the application can use between them */
    unsigned limit;          /* on the workers, at least 1 */
    unsigned blocked;        /* workers that were let run, and sleep inside their tasks */
    unsigned share_percent;
};

/* All zeroes is the first state. */
struct lull_budget {
    /* Averages of the recent samples, over `span_ns`. */
    double application;
    double waiting;
    double workers;
    double span_ns;
    int surprise; /* the last sample's demand was far above (1) or below (-1) the average */

    double taken;      /* by other processes, as far as the application's waiting shows */
    double starved_ns; /* for how long it has shown that lately */
    double credit_ns;  /* what the workers have earned and not used; a debt if negative */

    double excess_ns; /* over their share, in the latest run of samples that show waiting */

    /* The decision. */
    unsigned allowed;
    bool rationed;  /* the share is all that the workers get */
    bool unsettled; /* something has changed, so the next sample should come soon */
};

struct lull_budget lull_budget_decide(struct lull_budget budget,
                                      const struct lull_budget_sample *sample);

#endif
