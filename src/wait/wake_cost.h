/*
 * How long a sleeper takes to run after another CPU has woken it: the time that a spin saves. The
 * estimate is the whole process's. Async-signal-safe.
 */
#ifndef LULL_WAIT_WAKE_COST_H
#define LULL_WAIT_WAKE_COST_H

#include "sys/private.h"

#include <stdatomic.h>
#include <stdint.h>

uint64_t lull_wake_cost(void);

/* What a waker leaves for the sleeper. */
struct lull_last_wake {
    _Atomic uint64_t time;
    atomic_int cpu;
};

/* Before the waking system call, which it also counts. */
LULL_PRIVATE void lull_wake_record(struct lull_last_wake *note);

/* After a sleep from `start` to `end`. */
LULL_PRIVATE void lull_wake_measure(const struct lull_last_wake *note, uint64_t start,
                                    uint64_t end);

/*
 * Another library's descriptor leaves no note. So a thread that such signals keep waking now and
 * then sets an early alarm, whose time it does know. This returns when to end the sleep: `until`,
 * or that alarm's time.
 */
uint64_t lull_wake_calibrate_begin(uint64_t start, uint64_t until);

/* After each sleep on descriptors, with the `until` that it had, and before its note is read. */
void lull_wake_calibrate_end(uint64_t start, uint64_t until, uint64_t end);

#endif
