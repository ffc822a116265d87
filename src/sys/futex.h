/* Futex wait and wake. Both are async-signal-safe and preserve errno. */
#ifndef LULL_SYS_FUTEX_H
#define LULL_SYS_FUTEX_H

#include "sys/nanoseconds.h"

#include <stdatomic.h>
#include <stdbool.h>

/*
 * Sleeps while the word holds `expected`, until a wake, a signal or the deadline. UINT64_MAX means
 * no deadline. If `precise` is set, the thread's timer slack is disabled for this one sleep.
 * Returns whether a wake ended it.
 */
bool lull_futex_wait(const _Atomic uint32_t *word, uint32_t expected, bool shared,
                     uint64_t deadline, bool precise);

/* Wakes up to `count` threads, and returns whether it woke any. */
bool lull_futex_wake(const _Atomic uint32_t *word, int count, bool shared);

#endif
