/* Builds the lull_mutator_view that the user's callbacks get. It is all async-signal-safe. */
#ifndef LULL_SAFEPOINT_VISIT_H
#define LULL_SAFEPOINT_VISIT_H

#include "safepoint/state.h"

/*
 * The next two are never inlined, so that their copies of the registers no longer take up the
 * signal stack while the thread is blocked.
 */

/* Returns the instruction at which the thread will continue, or NULL if that is unknown. */
LULL_OUT_OF_LINE const void *lull_place_address(const struct lull_place *place);

/* Whether the calling thread's stack range and the world's `is_safe` allow a stop at `place`. */
LULL_OUT_OF_LINE bool lull_mutator_is_interruptible(lull_mutator *self,
                                                    const struct lull_place *place);

/*
 * Calls visit() if the mutator is STOPPED or is the requester, and returns whether it did. `frame`
 * is the caller's.
 */
bool lull_mutator_visit(lull_mutator *mutator, const struct lull_call_frame *frame,
                        lull_visit_fn visit, void *arg);

/* lull_world_visit(), given its caller's frame by entries.c. */
int lull_world_visit_at(const struct lull_call_frame *frame, lull_world *world, lull_visit_fn visit,
                        void *arg);

#endif
