/*
 * A made-up cgroup tree with a CPU quota, which subjects find through LULL_SYSROOT. A process keeps
 * its cpu.stat as the kernel would, but nothing is throttled.
 */
#ifndef LULL_BENCH_CGROUP_H
#define LULL_BENCH_CGROUP_H

#include <sys/types.h>

enum {
    CGROUP_QUOTA_CPUS = 1
};

/* Makes the tree, for the subjects that start from now on. It goes when the harness does. */
void cgroup_make_up(void);

/* Charges the CPU time of these processes to the cgroup. At most one a party. */
void cgroup_admit(const pid_t *processes, unsigned count);

void cgroup_remove(void);

#endif
