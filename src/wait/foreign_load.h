/*
 * Tracks whether one CPU has foreign load: a runnable thread that does not wait in lull, and so
 * would keep the CPU for a whole time slice after a yield. wait/occupancy.h detects it.
 * Async-signal-safe.
 */
#ifndef LULL_WAIT_FOREIGN_LOAD_H
#define LULL_WAIT_FOREIGN_LOAD_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeroes is the initial state. This is only an estimate, so racing updates may be lost. */
struct lull_foreign_load {
    _Atomic uint64_t assumed_at; /* the latest time at which the load was assumed to be present */
    _Atomic uint32_t period_ns;  /* a power of two */
    _Atomic uint16_t quick_yields_needed; /* before the next period is again the shortest */
    atomic_bool is_assumed;
};

/* Whether foreign load is assumed at `now`. The assumption expires only during this call. */
bool lull_foreign_load_is_present(struct lull_foreign_load *load, uint64_t now);

/* Reports that foreign load had the CPU from `start` to `end`. */
void lull_foreign_load_report(struct lull_foreign_load *load, uint64_t start, uint64_t end);

/* Reports a yield that returned too soon to have given away a time slice. */
void lull_foreign_load_report_quick_yield(struct lull_foreign_load *load);

#endif
