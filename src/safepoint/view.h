/* What callbacks are shown of a mutator. Async-signal-safe. */
#ifndef LULL_SAFEPOINT_VIEW_H
#define LULL_SAFEPOINT_VIEW_H

#include "safepoint/world.h"

/* It points into itself and into the place, so neither may move. */
struct lull_view {
    lull_mutator_view shown;
    struct lull_registers registers;
};

void lull_view_make(struct lull_view *view, lull_mutator *mutator, const struct lull_place *place);

/* Shows a mutator that is held, or is the requester. `frame` is the calling thread's. */
void lull_view_show(lull_mutator *mutator, const struct lull_call_frame *frame, lull_visit_fn visit,
                    void *arg);

int lull_world_visit_at(const struct lull_call_frame *frame, lull_world *world, lull_visit_fn visit,
                        void *arg);

#endif
