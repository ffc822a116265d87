/*
 * A fake cgroup with a CPU quota, which subjects find through LULL_SYSROOT. A child process updates
 * its cpu.stat as the kernel would, but nothing is ever throttled.
 */
#ifndef LULL_BENCH_HARNESS_FAKE_CGROUP_H
#define LULL_BENCH_HARNESS_FAKE_CGROUP_H

#include <sys/types.h>

enum {
    FAKE_CGROUP_QUOTA_CPUS = 1
};

/*
 * Creates the cgroup, for the subjects that start from now on. Its files are removed when the
 * harness ends, even if it is killed.
 */
void fake_cgroup_create(void);

/* Charges the CPU time of these processes to the cgroup. There is room for two per CPU of quota. */
void fake_cgroup_add_processes(const pid_t *processes, unsigned count);

/* Removes the cgroup and restores LULL_SYSROOT. */
void fake_cgroup_remove(void);

#endif
