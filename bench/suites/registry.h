/* The list of all suites. */
#ifndef LULL_BENCH_SUITES_REGISTRY_H
#define LULL_BENCH_SUITES_REGISTRY_H

#include "harness/suite.h"

/* The suites, in the order in which they run. The list ends with an entry that has no name. */
extern const struct suite SUITES[];

#endif
