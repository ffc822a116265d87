/* Reports the threads that missed a deadline. The caller holds the request lock. */
#ifndef LULL_SAFEPOINT_TIMEOUT_H
#define LULL_SAFEPOINT_TIMEOUT_H

#include "safepoint/state.h"

/* Records the threads that are still ARMED and returns how many. Call it before the release. */
unsigned lull_timeout_record(lull_world *world, lull_mutator *only);

/*
 * Calls `on_late` for the recorded threads, sets the error message and returns -ETIMEDOUT. Call it
 * after the release.
 */
int lull_timeout_report(lull_world *world, lull_mutator *only, unsigned count);

#endif
