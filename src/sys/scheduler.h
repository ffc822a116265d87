/* The scheduler's statistics for the process's threads. None of these calls needs privileges. */
#ifndef LULL_SYS_SCHEDULER_H
#define LULL_SYS_SCHEDULER_H

#include "sys/cpu.h"
#include "sys/thread.h"

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#if defined(__has_builtin) && __has_include(<sys/rseq.h>) && !defined(LULL_PORTABLE)
#if __has_builtin(__builtin_thread_pointer)
#include <sys/rseq.h>
#define LULL_HAS_RSEQ
#endif
#endif

/* The calling thread's id, or 0 until lull_scheduler_self() has cached it. A fork clears it. */
extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL pid_t lull_scheduler_cached_self;

pid_t lull_scheduler_cache_self(void);

/* Returns the calling thread's id, without a system call. */
static inline pid_t lull_scheduler_self(void)
{
    pid_t self = lull_scheduler_cached_self;
    return LULL_LIKELY(self != 0) ? self : lull_scheduler_cache_self();
}

/* Like sched_getcpu(), but without a call if libc has registered the thread's rseq area. */
static inline int lull_scheduler_cpu(void)
{
#ifdef LULL_HAS_RSEQ
    const volatile struct rseq *area = (void *)((char *)__builtin_thread_pointer() + __rseq_offset);
    int cpu = (int)area->cpu_id;
    if (LULL_LIKELY(cpu >= 0)) {
        return cpu;
    }
#endif
    return sched_getcpu();
}

/* Calls visit() for each thread until it returns false. Without /proc it visits none. */
void lull_scheduler_list(bool (*visit)(pid_t thread, void *arg), void *arg);

/* Returns the thread's CPU time, or 0 if it has exited. It makes one cheap system call. */
uint64_t lull_scheduler_cpu_ns(pid_t thread);

/*
 * Returns the total time that the thread has been runnable but not running, or 0 if the kernel does
 * not report it. A delay that is still going on is not included. This function and the next read a
 * file, which takes about 10 us.
 */
uint64_t lull_scheduler_run_delay_ns(pid_t thread);

/* Whether the thread is running or waiting for a CPU. False if the kernel does not report it. */
bool lull_scheduler_is_runnable(pid_t thread);

/*
 * Whether the thread is in a sleep that a signal could interrupt. False if the kernel does not
 * report it. It is async-signal-safe, needs little stack and preserves errno.
 */
bool lull_scheduler_is_asleep(pid_t thread);

/* Returns the calling thread's number of involuntary context switches. Async-signal-safe. */
uint64_t lull_scheduler_preemptions(void);

#endif
