/* The eventcount's operations. wait/eventcount.h argues why no wake-up is lost. */
#include "wait/eventcount.h"

#include "sys/futex.h"

#include <limits.h>

uint32_t lull_eventcount_enter(struct lull_eventcount *eventcount)
{
    atomic_fetch_add(&eventcount->count, 1);
    uint32_t ticket =
        atomic_fetch_or(&eventcount->word, LULL_EVENTCOUNT_ARMED) | LULL_EVENTCOUNT_ARMED;
    /* Orders both updates before the caller's loads of the condition, which may be relaxed. */
    lull_fence();
    return ticket;
}

static bool wake(struct lull_eventcount *eventcount, int count)
{
    lull_wake_record(&eventcount->last_wake);
    return lull_futex_wake(&eventcount->word, count, eventcount->shared);
}

void lull_eventcount_wake_all(struct lull_eventcount *eventcount)
{
    uint32_t word = atomic_load(&eventcount->word);
    while ((word & (LULL_EVENTCOUNT_ARMED | LULL_EVENTCOUNT_WAKING)) != 0) {
        uint32_t waking =
            ((word & ~LULL_EVENTCOUNT_ARMED) | LULL_EVENTCOUNT_WAKING) + LULL_EVENTCOUNT_INCREMENT;
        if (atomic_compare_exchange_weak(&eventcount->word, &word, waking)) {
            wake(eventcount, INT_MAX);
            atomic_compare_exchange_strong(&eventcount->word, &waking,
                                           waking - LULL_EVENTCOUNT_WAKING);
            return;
        }
    }
}

bool lull_eventcount_wake_one(struct lull_eventcount *eventcount)
{
    /* ARMED stays set, because other threads may still be asleep. */
    atomic_fetch_add(&eventcount->word, LULL_EVENTCOUNT_INCREMENT);
    return wake(eventcount, 1);
}
