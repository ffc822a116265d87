/* What the scheduler knows of the process's threads. None of it needs privilege. */
#ifndef LULL_SYS_SCHEDULER_H
#define LULL_SYS_SCHEDULER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Calls visit() for each thread until it returns false. Without /proc there are none. */
void lull_scheduler_list(bool (*visit)(pid_t thread, void *arg), void *arg);

/* The thread's CPU time, or 0 if it has ended. One cheap system call. */
uint64_t lull_scheduler_cpu_ns(pid_t thread);

/*
 * How long the thread has been runnable and not running, less a wait that has not ended. 0 if the
 * kernel does not say. This and the next read a file, which takes some 10 us.
 */
uint64_t lull_scheduler_run_delay_ns(pid_t thread);

/* Whether it is running or waiting for a CPU. False if the kernel does not say. */
bool lull_scheduler_is_runnable(pid_t thread);

/* How often the calling thread has lost its CPU without sleeping. Async-signal-safe. */
uint64_t lull_scheduler_preemptions(void);

#endif
