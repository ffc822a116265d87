/* What a thread knows of its own mutators, and what it does as one. */
#ifndef LULL_SAFEPOINT_MUTATOR_H
#define LULL_SAFEPOINT_MUTATOR_H

#include "safepoint/world.h"

struct lull_own {
    _Atomic(lull_mutator *) mutators; /* one a world, linked by `sibling` */
    /* Above 0 where others rely on the thread to go on, so that no world may interrupt it. */
    atomic_uint busy;
};

extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL struct lull_own lull_own;

/* Changes a count that only the thread and its signal handler use. */
LULL_INLINE void lull_depth_set(atomic_uint *depth, unsigned value)
{
    atomic_signal_fence(memory_order_seq_cst);
    LULL_SET(depth, value);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void lull_busy_begin(void)
{
    lull_depth_set(&lull_own.busy, LULL_GET(&lull_own.busy) + 1);
}

static inline void lull_busy_end(void)
{
    lull_depth_set(&lull_own.busy, LULL_GET(&lull_own.busy) - 1);
}

/* One of `frame` and `context` is NULL. */
LULL_INLINE void lull_place_set(struct lull_place *place, lull_mutator *self,
                                lull_mutator_state state, const struct lull_call_frame *frame,
                                void *context)
{
    if (frame != NULL) {
        lull_frame_assign(&place->frame, frame);
    }
    place->context = context;
    place->stack_low = LULL_GET(&self->stack_low);
    place->stack_high = LULL_GET(&self->stack_high);
    place->state = state;
}

/* Stops the thread where a signal found it, if that is allowed and safe. Async-signal-safe. */
void lull_mutator_interrupt(lull_mutator *self, const struct lull_call_frame *frame, void *context);

/* Takes any signal that is on its way, and returns the word as it then is, without LULL_SENT. */
uint32_t lull_mutator_settle(lull_mutator *self);

/* The public functions of the same names, with their callers' frames. */
void lull_safepoint_slow_at(const struct lull_call_frame *frame, lull_mutator *self);
void lull_native_enter_at(const struct lull_call_frame *frame, lull_mutator *self);
void *lull_native_call_at(const struct lull_call_frame *frame, lull_mutator *self,
                          void *(*run)(void *arg), void *arg);
void lull_no_interrupt_leave_at(const struct lull_call_frame *frame, lull_mutator *self);

#endif
