/* Cases under a CPU quota, real or made up. */
#ifndef LULL_BENCH_QUOTA_H
#define LULL_BENCH_QUOTA_H

#include "harness/case.h"

/* Completes and runs a case whose first subject is lull's, and reports its spinning as "spun". */
void quota_run(struct bench_case *description);

#endif
