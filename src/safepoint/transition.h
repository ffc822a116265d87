/* A mutator's side of a stop: polls, entering and leaving native regions, and interruption. */
#ifndef LULL_SAFEPOINT_TRANSITION_H
#define LULL_SAFEPOINT_TRANSITION_H

#include "safepoint/mutator.h"

/*
 * Stops the thread where a signal found it, if a requester wants that and it is safe. A handler
 * passes its `context`; for a deferred signal the caller passes a `frame`. It is async-signal-safe.
 */
void lull_mutator_interrupt(lull_mutator *self, const struct lull_call_frame *frame, void *context);

/* The public functions of the same names, each given its caller's frame by entries.c. */
void lull_safepoint_slow_at(const struct lull_call_frame *frame, lull_mutator *self);
void lull_native_enter_at(const struct lull_call_frame *frame, lull_mutator *self);
void *lull_native_call_at(const struct lull_call_frame *frame, lull_mutator *self,
                          void *(*run)(void *arg), void *arg);
void lull_no_interrupt_leave_at(const struct lull_call_frame *frame, lull_mutator *self);

#endif
