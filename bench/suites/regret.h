/* What the suites that hold lull against the fixed policies share. */
#ifndef LULL_BENCH_REGRET_H
#define LULL_BENCH_REGRET_H

#include "suites/suites.h"

/* The three ways to wait whose regret is measured. */
enum waiting {
    WAITING_EVENTS,
    WAITING_BARRIER,
    WAITING_JOB,
    WAITING_COUNT
};

enum policy {
    POLICY_SPIN,
    POLICY_YIELD,
    POLICY_FUTEX,
    POLICY_SPIN_2US,
    POLICY_SPIN_50US,
    POLICY_COUNT
};

/* The name of its suite. */
const char *regret_name(enum waiting waiting);

struct subject regret_lull(enum waiting waiting);
struct subject regret_baseline(enum waiting waiting, enum policy policy);

/* A case without a name: lull, the fixed policies, and the figures that the regime calls for. */
struct bench_case regret_case(enum waiting waiting, const struct regime *regime);

/* Runs such a case in each regime, after adjust() has seen it. That may be NULL. */
void regret_run_regimes(enum waiting waiting, void (*adjust)(struct bench_case *description));

#endif
