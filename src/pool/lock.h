/*
 * The pool's lock, with wake-ups that are deferred until it is unlocked. A thread that is woken
 * under the lock tends to preempt its waker, and then has to wait for the lock.
 *
 * Every condition that a thread sleeps on changes under this lock, and lull_pool_unlock() then
 * fences and wakes as wait/eventcount.h requires. All the eventcounts are in the pool's own memory,
 * which lasts until the pool has been destroyed and the last handle released. A deferred wake-up
 * therefore never touches freed memory.
 *
 * Checked by tests/models/relacy/pool.c.
 */
#ifndef LULL_POOL_LOCK_H
#define LULL_POOL_LOCK_H

#include "pool/state.h"

static inline void lull_pool_lock(lull_pool *pool)
{
    pthread_mutex_lock(&pool->mutex);
}

/* Unlocks, and then performs the deferred wake-ups. */
void lull_pool_unlock(lull_pool *pool);

/* Defers a wake-up until the unlock, or performs it at once if too many are deferred. */
void lull_pool_wake_later(lull_pool *pool, struct lull_eventcount *eventcount);

/* The same for a word (see sync/word.h), which may have been freed by then. */
void lull_pool_wake_word_later(lull_pool *pool, const uint32_t *word);

/* Performs the eventcounts' deferred wake-ups without unlocking. */
void lull_pool_wake_now(lull_pool *pool);

#endif
