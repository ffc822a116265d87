/* Runs a case under a CPU quota, either the real one or a fake one. */
#ifndef LULL_BENCH_SUITES_QUOTA_H
#define LULL_BENCH_SUITES_QUOTA_H

#include "harness/case.h"

/*
 * Adds the quota's load and figure to a case, and runs it. The case's first subject must use lull,
 * and report the time that it spent spinning and yielding under the key "spun".
 */
void quota_run(struct bench_case *spec);

#endif
