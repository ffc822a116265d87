/* An affinity mask that is large enough for any machine. */
#ifndef LULL_SYS_AFFINITY_H
#define LULL_SYS_AFFINITY_H

#include <sched.h>

/*
 * The most CPUs that Linux can be built for. On such a machine, sched_getaffinity() fails if it is
 * given a single cpu_set_t.
 */
#define LULL_MAX_CPUS 8192

struct lull_cpu_mask {
    cpu_set_t sets[LULL_MAX_CPUS / CPU_SETSIZE];
};

#endif
