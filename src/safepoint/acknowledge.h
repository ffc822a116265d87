/*
 * How a mutator comes to count as stopped in one world, and how it learns that it must block.
 * state.h describes the protocol. Everything here is async-signal-safe and preserves errno.
 */
#ifndef LULL_SAFEPOINT_ACKNOWLEDGE_H
#define LULL_SAFEPOINT_ACKNOWLEDGE_H

#include "safepoint/mutator.h"
#include "sys/membarrier.h"

/*
 * If the word has any of LULL_MUST_STOP, changes ARMED to STOPPED, sets the `extra` bits and
 * returns true. The stop point must be set.
 */
bool lull_mutator_acknowledge(lull_mutator *self, uint32_t extra);

/*
 * Waits until a signal that is being sent to the thread has been delivered, and clears SENT.
 * Returns the word as it then is.
 */
uint32_t lull_mutator_drain_signal(lull_mutator *self);

/* The slow path of lull_mutator_become_native(). */
void lull_mutator_acknowledge_natively(lull_mutator *self);

/* Lets requesters claim the thread. The stop point must be set, and `native_depth` above 0. */
LULL_INLINE void lull_mutator_become_native(lull_mutator *self)
{
    /*
     * Pairs with the load in claim_all(), so that the requester sees the stop point and everything
     * else that the thread has written.
     */
    atomic_store_explicit(&self->is_native, true, memory_order_release);
    lull_fence_light();
    if (LULL_UNLIKELY((LULL_GET(&self->word) & ~LULL_NOT_POLLING) != 0)) {
        lull_mutator_acknowledge_natively(self);
    }
}

/* Undoes lull_mutator_become_native(), and returns the word, which says whether to block. */
LULL_INLINE uint32_t lull_mutator_end_native(lull_mutator *self)
{
    LULL_SET(&self->is_native, false);
    lull_fence_light();
    /*
     * Pairs with the release by a stop that began and ended during the region, so that the thread
     * sees that stop's writes.
     */
    return atomic_load_explicit(&self->word, memory_order_acquire);
}

#endif
