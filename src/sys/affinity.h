/* The CPUs that a thread may run on. */
#ifndef LULL_SYS_AFFINITY_H
#define LULL_SYS_AFFINITY_H

#include <sched.h>

/* The most that Linux can be built for. One cpu_set_t holds too few for sched_getaffinity there. */
#define LULL_MAX_CPUS 8192

struct lull_cpu_mask {
    cpu_set_t sets[LULL_MAX_CPUS / CPU_SETSIZE];
};

#endif
