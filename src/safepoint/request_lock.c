/*
 * The request lock; see request_lock.h. Every access is seq_cst, which provides the fence that
 * wait/eventcount.h requires of a waker.
 */
#include "safepoint/request_lock.h"

struct bidder {
    struct lull_request_lock *lock;
    const void *thread;
    uint64_t ticket;
};

static bool take(struct lull_request_lock *lock, const void *thread)
{
    const void *no_holder = NULL;
    return atomic_load(&lock->holder) == NULL &&
           atomic_compare_exchange_strong(&lock->holder, &no_holder, thread);
}

bool lull_request_lock_try(struct lull_request_lock *lock, const void *thread)
{
    return atomic_load(&lock->bid) == 0 && take(lock, thread);
}

static bool bid_and_take(void *arg)
{
    const struct bidder *bidder = arg;
    uint64_t lowest = atomic_load(&bidder->lock->bid);
    while (lowest == 0 || lowest > bidder->ticket) {
        if (atomic_compare_exchange_weak(&bidder->lock->bid, &lowest, bidder->ticket)) {
            lowest = bidder->ticket;
        }
    }
    return lowest == bidder->ticket && take(bidder->lock, bidder->thread);
}

int lull_request_lock_acquire(struct lull_request_lock *lock, const void *thread, uint64_t deadline)
{
    struct bidder bidder = {lock, thread, atomic_fetch_add(&lock->tickets, 1) + 1};
    int result = lull_wait_on(&lock->eventcount, bid_and_take, &bidder, deadline);
    if (atomic_compare_exchange_strong(&lock->bid, &bidder.ticket, 0)) {
        lull_eventcount_notify(&lock->eventcount);
    }
    return result;
}

void lull_request_lock_release(struct lull_request_lock *lock)
{
    atomic_store(&lock->holder, NULL);
    lull_eventcount_notify(&lock->eventcount);
}
