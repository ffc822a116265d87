/* Builds the lull_mutator_view that the user's callbacks get. It is all async-signal-safe. */
#ifndef LULL_SAFEPOINT_VISIT_H
#define LULL_SAFEPOINT_VISIT_H

#include "safepoint/state.h"

/* `view` points into `registers` and the stop point, so neither may move while it is in use. */
struct lull_view_storage {
    lull_mutator_view view;
    struct lull_registers registers;
};

void lull_view_init(struct lull_view_storage *storage, lull_mutator *mutator,
                    const struct lull_stop_point *point);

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
