/*
 * A source's lock. It is a try-lock, which passes never wait for. A thread that unlocks has two
 * duties besides: to hand the lock to a thread that has waited long for it (see source_lock.c), and
 * to keep the source armed for a sleeping leader (rule 3 in leader.h).
 */
#ifndef LULL_ENGINE_SOURCE_LOCK_H
#define LULL_ENGINE_SOURCE_LOCK_H

#include "engine/types.h"

static inline bool lull_source_lock_try(lull_source *source)
{
    /* With the load first, a thread that fails does not take the cache line from the holder. */
    return LULL_LIKELY(!atomic_load_explicit(&source->locked, memory_order_relaxed)) &&
           LULL_LIKELY(!atomic_exchange_explicit(&source->locked, true, memory_order_acquire));
}

/* The slow path of lull_source_lock_hand_off(). */
bool lull_source_lock_grant(lull_source *source);

/*
 * Hands the lock to a thread that has requested it. Returns false if there is none, in which case
 * the caller still holds the lock.
 */
static inline bool lull_source_lock_hand_off(lull_source *source)
{
    return LULL_UNLIKELY(atomic_load_explicit(&source->handoff, memory_order_relaxed) != 0) &&
           lull_source_lock_grant(source);
}

/* Unlocks the source if `held` is true. Returns what the leader needs from the caller. */
static inline enum lull_arm_state lull_source_lock_drop(lull_source *source, bool held)
{
    if (LULL_LIKELY(held)) {
        /* Pairs with the exchange that takes the lock, so that one poll comes before the next. */
        atomic_store_explicit(&source->locked, false, memory_order_release);
    }
    /*
     * A leader that finds the lock held stores LULL_LOCK_WANTED, makes a heavy fence and tries
     * again. So either the leader gets the lock, or this load sees its request.
     */
    lull_fence_light();
    return atomic_load_explicit(&source->arm_state, memory_order_relaxed);
}

/* Wakes the leader so that it arms the source again. Only the first call after an arming does. */
void lull_source_request_rearm(lull_source *source);

#endif
