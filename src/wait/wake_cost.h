/*
 * The cost of a wake-up: how long a sleeping thread takes to run after another CPU has woken it.
 * This is the time that spinning saves. There is one estimate for the whole process.
 * Async-signal-safe.
 */
#ifndef LULL_WAIT_WAKE_COST_H
#define LULL_WAIT_WAKE_COST_H

#include "sys/private.h"

#include <stdatomic.h>
#include <stdint.h>

uint64_t lull_wake_cost(void);

/* When and from which CPU the last wake was sent. The waker writes it for the sleeper to read. */
struct lull_last_wake {
    _Atomic uint64_t time;
    atomic_int cpu;
};

/* Call it just before the system call that wakes a thread. It also counts that call. */
LULL_PRIVATE void lull_wake_record(struct lull_last_wake *last_wake);

/*
 * Call it after a sleep from `start` to `end`. If a wake ended the sleep, it takes a sample, and
 * returns the time since that wake. Otherwise it returns 0.
 */
LULL_PRIVATE uint64_t lull_wake_measure(const struct lull_last_wake *last_wake, uint64_t start,
                                        uint64_t end);

/*
 * A wake through another library's descriptor records no time. So a thread whose sleeps keep ending
 * that way occasionally sets an early timeout, and measures how late it fires. Returns when the
 * sleep should end: at `until`, or at the early timeout.
 */
uint64_t lull_wake_calibrate_begin(uint64_t start, uint64_t until);

/*
 * Call it after each sleep on descriptors, with that sleep's `until`, and before
 * lull_wake_measure().
 */
void lull_wake_calibrate_end(uint64_t start, uint64_t until, uint64_t end);

#endif
