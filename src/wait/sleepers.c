#include "wait/sleepers.h"

#include <limits.h>

uint32_t lull_sleepers_enter(struct lull_sleepers *sleepers)
{
    atomic_fetch_add(&sleepers->count, 1);
    uint32_t ticket = atomic_fetch_or(&sleepers->word, LULL_SLEEPERS_FLAG) | LULL_SLEEPERS_FLAG;
    /* Orders those before the caller's loads of the condition, which need not be seq_cst. */
    lull_fence();
    return ticket;
}

void lull_sleepers_sleep(struct lull_sleepers *sleepers, uint32_t ticket,
                         struct lull_waiter *waiter, uint64_t until)
{
    uint64_t start = waiter->now;
    lull_waiter_sleep(waiter, &sleepers->word, ticket, sleepers->shared, until);
    lull_wake_note_end(&sleepers->note, start, waiter->now);
}

void lull_sleepers_leave(struct lull_sleepers *sleepers)
{
    /* Seq_cst, so that a waker who misses the thread here finds it where it went next. */
    atomic_fetch_sub(&sleepers->count, 1);
}

void lull_sleepers_park(struct lull_sleepers *sleepers, const atomic_bool *flag, uint64_t deadline)
{
    struct lull_waiter waiter = {.now = lull_now()};
    bool is_set = false;
    while (!is_set && waiter.now < deadline) {
        uint32_t ticket = lull_sleepers_enter(sleepers);
        is_set = atomic_load_explicit(flag, memory_order_relaxed);
        if (!is_set) {
            lull_sleepers_sleep(sleepers, ticket, &waiter, deadline);
        }
        lull_sleepers_leave(sleepers);
    }
}

static bool wake(struct lull_sleepers *sleepers, int count)
{
    lull_wake_note_begin(&sleepers->note);
    return lull_futex_wake(&sleepers->word, count, sleepers->shared);
}

void lull_sleepers_wake_all(struct lull_sleepers *sleepers)
{
    uint32_t word = atomic_load(&sleepers->word);
    while ((word & (LULL_SLEEPERS_FLAG | LULL_SLEEPERS_WAKING)) != 0) {
        uint32_t waking =
            ((word & ~LULL_SLEEPERS_FLAG) | LULL_SLEEPERS_WAKING) + LULL_SLEEPERS_WAKE;
        if (atomic_compare_exchange_weak(&sleepers->word, &word, waking)) {
            wake(sleepers, INT_MAX);
            atomic_compare_exchange_strong(&sleepers->word, &waking, waking - LULL_SLEEPERS_WAKING);
            return;
        }
    }
}

bool lull_sleepers_wake_one(struct lull_sleepers *sleepers)
{
    /* The flag stays, since others may sleep on. */
    atomic_fetch_add(&sleepers->word, LULL_SLEEPERS_WAKE);
    return wake(sleepers, 1);
}
