/* The pool's lock and its deferred wake-ups. See lock.h. */
#include "pool/lock.h"

#include "sync/word.h"

#include <limits.h>
#include <string.h>

static void wake(struct lull_eventcount *eventcount)
{
    /*
     * Orders the store of the condition before the load of the eventcount. It pairs with
     * lull_eventcount_enter(); without it a wake-up could be lost.
     */
    lull_fence();
    lull_eventcount_notify(eventcount);
}

void lull_pool_wake_later(lull_pool *pool, struct lull_eventcount *eventcount)
{
    if (pool->deferred_wake_count < LULL_POOL_DEFERRED_WAKES) {
        pool->deferred_wakes[pool->deferred_wake_count++] = eventcount;
    } else {
        wake(eventcount);
    }
}

void lull_pool_wake_word_later(lull_pool *pool, const uint32_t *word)
{
    if (pool->deferred_word == NULL) {
        pool->deferred_word = word;
    } else {
        lull_word_wake_many(word, INT_MAX);
    }
}

void lull_pool_wake_now(lull_pool *pool)
{
    while (pool->deferred_wake_count != 0) {
        wake(pool->deferred_wakes[--pool->deferred_wake_count]);
    }
}

void lull_pool_unlock(lull_pool *pool)
{
    unsigned count = pool->deferred_wake_count;
    const uint32_t *word = pool->deferred_word;
    if (count == 0 && word == NULL) {
        pthread_mutex_unlock(&pool->mutex);
        return;
    }
    struct lull_eventcount *deferred_wakes[LULL_POOL_DEFERRED_WAKES];
    memcpy(deferred_wakes, pool->deferred_wakes, sizeof deferred_wakes);
    pool->deferred_wake_count = 0;
    pool->deferred_word = NULL;
    pthread_mutex_unlock(&pool->mutex);
    if (word != NULL) {
        lull_word_wake_many(word, INT_MAX);
    }
    for (unsigned index = 0; index < count; index++) {
        wake(deferred_wakes[index]);
    }
}
