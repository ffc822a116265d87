/* The public functions of the same names, each given its caller's frame by entries.c. */
#ifndef LULL_SAFEPOINT_STOP_H
#define LULL_SAFEPOINT_STOP_H

#include "safepoint/state.h"

int lull_world_stop_at(const struct lull_call_frame *frame, lull_world *world, uint64_t deadline);
int lull_mutator_handshake_at(const struct lull_call_frame *frame, lull_mutator *mutator,
                              lull_visit_fn visit, void *arg, uint64_t deadline);
int lull_mutator_suspend_at(const struct lull_call_frame *frame, lull_mutator *mutator,
                            uint64_t deadline);

#endif
