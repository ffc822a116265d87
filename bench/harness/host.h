/* The machine that the benchmarks run on, and the processes that they start there. */
#ifndef LULL_BENCH_HOST_H
#define LULL_BENCH_HOST_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Finds the CPUs and lifts the limit on descriptors. Call it before the rest. */
void host_init(void);

/* How many CPUs the affinity mask holds. */
unsigned host_cpus(void);

/* The cgroup's quota in CPUs if it is below host_cpus(), or else 0. */
double host_quota(void);

/*
 * Confines a thread, or the caller if it is 0, to `count` CPUs from the `first`. They are numbered
 * so that every core comes before any core's second hardware thread.
 */
void host_bind(pid_t thread, unsigned first, unsigned count);

/* As fork(), but the child gets `signal` when the caller ends, however that happens. */
pid_t host_fork(int signal);

/* Sends the signal to a child and waits for it to end. */
void host_end(pid_t child, int signal);

/* The time for which a hypervisor has kept a runnable CPU waiting, as a mean over the CPUs. */
uint64_t host_stolen_ns(void);

json_t *host_describe(void);

#endif
