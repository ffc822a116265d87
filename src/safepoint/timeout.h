/* Reports the threads that missed a deadline. */
#ifndef LULL_SAFEPOINT_TIMEOUT_H
#define LULL_SAFEPOINT_TIMEOUT_H

#include "safepoint/state.h"

/* Returns what a report would say about the thread now. */
struct lull_late_thread lull_timeout_describe(lull_mutator *mutator);

/*
 * Records the threads that are still ARMED and returns how many. Call it before the release, with
 * the request lock.
 */
unsigned lull_timeout_record(lull_world *world, lull_mutator *only);

/*
 * Counts the timeout, calls `on_late` for the recorded threads, sets the error message and returns
 * -ETIMEDOUT. Call it after the release, with the request lock.
 */
int lull_timeout_report(lull_world *world, lull_mutator *only, unsigned count);

/* The same for the one thread that a withdrawn request was waiting for. It needs no lock. */
int lull_timeout_report_one(lull_mutator *mutator, const struct lull_late_thread *late);

#endif
