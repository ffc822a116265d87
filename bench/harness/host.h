/* The machine that the benchmarks run on. */
#ifndef LULL_BENCH_HARNESS_HOST_H
#define LULL_BENCH_HARNESS_HOST_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Finds the CPUs and raises the limit on open files. Call it before the other functions. */
void host_init(void);

/* Returns the number of CPUs in the affinity mask. */
unsigned host_cpus(void);

/* Returns the cgroup's quota in CPUs if it is below host_cpus(), and otherwise 0. */
double host_quota(void);

/*
 * Binds a thread, or the caller if `thread` is 0, to `count` CPUs starting at `first`. CPUs are
 * numbered so that the first hardware thread of every core comes before the second of any, and the
 * numbers wrap around.
 */
void host_bind(pid_t thread, unsigned first, unsigned count);

/* Sends the signal to a child and waits for it to end. */
void host_kill_and_wait(pid_t child, int signal);

/*
 * Returns the steal time since boot, averaged over the CPUs. That is the time for which a
 * hypervisor has kept a runnable virtual CPU waiting.
 */
uint64_t host_stolen_ns(void);

/* Returns a new "machine" object for the results. */
json_t *host_describe(void);

#endif
