/*
 * Cases that measure regret, which is lull's time divided by that of the best fixed waiting policy.
 */
#ifndef LULL_BENCH_SUITES_REGRET_H
#define LULL_BENCH_SUITES_REGRET_H

#include "suites/suites.h"

/* The three primitives whose regret is measured. */
enum primitive {
    PRIMITIVE_EVENTS,
    PRIMITIVE_BARRIER,
    PRIMITIVE_JOB,
    PRIMITIVE_COUNT,
    /* The counters of participant/pattern_loop.h, which only regret_baseline() takes. */
    PRIMITIVE_COUNTERS = PRIMITIVE_COUNT
};

/* The fixed policies. The last three spin for that long and then sleep on a futex. */
enum policy {
    POLICY_SPIN,
    POLICY_YIELD,
    POLICY_FUTEX,
    POLICY_SPIN_2US,
    POLICY_SPIN_50US,
    POLICY_SPIN_1MS,
    POLICY_COUNT
};

/* Returns the name of the primitive's suite. */
const char *regret_name(enum primitive primitive);

/* These return the subject that implements the primitive with lull, and with a fixed policy. */
struct subject regret_lull(enum primitive primitive);
struct subject regret_baseline(enum primitive primitive, enum policy policy);

/* Returns an unnamed case with lull, the fixed policies, and the figures that suit the regime. */
struct bench_case regret_case(enum primitive primitive, const struct regime *regime);

/*
 * Runs such a case in each standard regime. If `adjust` is not NULL, it may change each case first.
 */
void regret_run_regimes(enum primitive primitive, void (*adjust)(struct bench_case *spec));

#endif
