/* Starts lull's own threads, with an affinity and a signal mask that suit them. */
#ifndef LULL_SYS_SPAWN_H
#define LULL_SYS_SPAWN_H

#include "sys/affinity.h"

#include <pthread.h>
#include <signal.h>

/*
 * Fills `mask` with the listed CPUs, or with the main thread's CPUs if `cpu_count` is 0. Returns 0,
 * or a negative errno with an error message that refers to the thread as `thread_name`.
 */
int lull_spawn_choose_cpus(const char *thread_name, const int *cpus, size_t cpu_count,
                           struct lull_cpu_mask *mask);

/* Fills `blocked` with every signal except those that a faulting instruction raises. */
void lull_spawn_signal_mask(sigset_t *blocked);

/*
 * Starts a thread on `cpus`, or on the caller's CPUs if that is NULL. The thread begins with the
 * mask from lull_spawn_signal_mask(), so the program's signals go to the program's threads. Returns
 * 0, or a negative errno with an error message that refers to the thread as `thread_name`.
 */
int lull_spawn(pthread_t *thread, const char *thread_name, const struct lull_cpu_mask *cpus,
               void *(*run)(void *arg), void *arg);

#endif
