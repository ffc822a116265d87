/*
 * Whether one CPU has foreign load: a runnable thread that does not wait in lull, to which a yield
 * would give a whole time slice. wait/occupancy.h supplies the evidence. Async-signal-safe.
 */
#ifndef LULL_WAIT_FOREIGN_LOAD_H
#define LULL_WAIT_FOREIGN_LOAD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeroes is its first state. It is an estimate, so updates that race may overwrite others. */
struct lull_foreign_load {
    _Atomic uint64_t assumed_at; /* the latest time at which it was taken to be there */
    _Atomic uint32_t period_ns;  /* a power of two */
    _Atomic uint16_t probation;  /* quick yields still needed for the next period to be the first */
    atomic_bool is_assumed;
};

/* Ask as time passes: that is how the assumption expires. */
bool lull_foreign_load_is_present(struct lull_foreign_load *load, uint64_t now);

/* Something foreign had the CPU from `start` to `end`. */
void lull_foreign_load_report(struct lull_foreign_load *load, uint64_t start, uint64_t end);

/* A yield has come back without that. */
void lull_foreign_load_report_quick_yield(struct lull_foreign_load *load);

#endif
