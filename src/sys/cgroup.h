/* The CPU quota that limits this process, from cgroup v1 or v2. */
#ifndef LULL_SYS_CGROUP_H
#define LULL_SYS_CGROUP_H

#include "sys/private.h"

#include <stdint.h>

enum {
    LULL_CGROUP_PATH_BYTES = 4096
};

struct lull_quota {
    uint64_t millicpus; /* the smallest quota of the cgroup and its ancestors; 0 if none */
    uint64_t throttles; /* throttled periods, summed over those of them that have a quota */
    uint64_t usage_ns;  /* CPU time of the cgroup with the smallest quota; 0 if unknown */
};

/* Working memory. The caller provides it, because a signal handler's stack may be too small. */
struct lull_cgroup_scratch {
    char group[LULL_CGROUP_PATH_BYTES];
    char path[LULL_CGROUP_PATH_BYTES];
    char text[2 * LULL_CGROUP_PATH_BYTES];
};

/*
 * Reads the quota, starting from /proc/self/cgroup and /proc/self/mountinfo. All paths are relative
 * to LULL_SYSROOT. A file that cannot be read counts as no quota. It is async-signal-safe, but may
 * change errno.
 */
LULL_PRIVATE struct lull_quota lull_cgroup_quota(struct lull_cgroup_scratch *scratch);

#endif
