/* The calling thread's mutators, and the state that the thread shares with its signal handler. */
#ifndef LULL_SAFEPOINT_MUTATOR_H
#define LULL_SAFEPOINT_MUTATOR_H

#include "safepoint/state.h"

struct lull_mutator_thread {
    _Atomic(lull_mutator *) mutators; /* one per world, linked by `sibling` */
    /*
     * Above 0 in a critical region: a part of lull's own code that other threads rely on to finish.
     * No world's signal stops the thread there.
     */
    atomic_uint critical_depth;
    bool is_exiting; /* its exit hook has run */
    /*
     * Identifies it as the holder of a request lock, and is 0 until it first takes one. A stop may
     * outlive its requester, and a new thread often gets the addresses of one that has exited.
     */
    uint64_t serial;
};

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_mutator_thread lull_mutator_thread;

#define LULL_EACH_OWN_MUTATOR(mutator)                                                             \
    for (lull_mutator * (mutator) = LULL_GET(&lull_mutator_thread.mutators); (mutator) != NULL;    \
         (mutator) = LULL_GET(&(mutator)->sibling))

/* Takes one of the calling thread's mutators out of its list. Its `sibling` stays valid. */
void lull_mutator_unlink(lull_mutator *self);

/*
 * Sets a nesting depth that only the thread and its signal handler use. The fences keep the
 * compiler from moving code into or out of the region.
 */
LULL_INLINE void lull_depth_set(atomic_uint *depth, unsigned value)
{
    atomic_signal_fence(memory_order_seq_cst);
    LULL_SET(depth, value);
    atomic_signal_fence(memory_order_seq_cst);
}

static inline void lull_critical_begin(void)
{
    lull_depth_set(&lull_mutator_thread.critical_depth,
                   LULL_GET(&lull_mutator_thread.critical_depth) + 1);
}

static inline void lull_critical_end(void)
{
    lull_depth_set(&lull_mutator_thread.critical_depth,
                   LULL_GET(&lull_mutator_thread.critical_depth) - 1);
}

/* Exactly one of `frame` and `context` is NULL. */
LULL_INLINE void lull_stop_point_set(struct lull_stop_point *point, lull_mutator *self,
                                     lull_mutator_state state, const struct lull_call_frame *frame,
                                     void *context)
{
    if (frame != NULL) {
        lull_frame_assign(&point->frame, frame);
    }
    point->context = context;
    point->stack_low = LULL_GET(&self->stack_low);
    point->stack_high = LULL_GET(&self->stack_high);
    point->state = state;
}

#endif
