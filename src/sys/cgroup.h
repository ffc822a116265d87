/* The CPU quota that binds this process, from cgroup v1 or v2. */
#ifndef LULL_SYS_CGROUP_H
#define LULL_SYS_CGROUP_H

#include "sys/private.h"

#include <stdint.h>

enum {
    LULL_CGROUP_PATH_BYTES = 4096
};

struct lull_quota {
    uint64_t millicpus; /* the smallest quota/period over the cgroup and its ancestors; 0: none */
    uint64_t throttles; /* periods that a cgroup with a quota was throttled in, summed */
    uint64_t usage_ns;  /* CPU time used under the smallest quota; 0 if the kernel does not say */
};

/* Working memory, which is the caller's so that a signal handler's small stack need not hold it. */
struct lull_cgroup_scratch {
    char group[LULL_CGROUP_PATH_BYTES];
    char path[LULL_CGROUP_PATH_BYTES];
    char text[2 * LULL_CGROUP_PATH_BYTES];
};

/*
 * Reads the quota through /proc/self/cgroup and /proc/self/mountinfo, all below LULL_SYSROOT. What
 * cannot be read counts as no quota. Async-signal-safe; it may change errno.
 */
LULL_PRIVATE struct lull_quota lull_cgroup_quota(struct lull_cgroup_scratch *scratch);

#endif
