/*
 * The request lock, which a requester holds for a whole stop or handshake. It supports deadlines,
 * and starves no waiter.
 *
 * Each waiter draws a ticket and bids it, and the lowest bid stands. Only that bidder may take the
 * lock. When it does so or gives up, it withdraws its bid and wakes the other waiters to bid again.
 * So once a waiter has bid, only older waiters can get the lock before it. Unlike in a ticket lock,
 * a waiter that times out delays nobody.
 */
#ifndef LULL_SAFEPOINT_REQUEST_LOCK_H
#define LULL_SAFEPOINT_REQUEST_LOCK_H

#include "wait/idle.h"

/* All zeroes is the initial state. */
struct lull_request_lock {
    /* An address that identifies the holding thread, or NULL. */
    _Atomic(const void *) holder;
    _Atomic uint64_t tickets;
    _Atomic uint64_t bid; /* the lowest ticket on offer, or 0 */
    struct lull_eventcount eventcount;
};

/* Takes the lock if it is free and no waiter has bid for it. */
bool lull_request_lock_try(struct lull_request_lock *lock, const void *thread);

/* Returns 0 or -ETIMEDOUT. */
int lull_request_lock_acquire(struct lull_request_lock *lock, const void *thread,
                              uint64_t deadline);

void lull_request_lock_release(struct lull_request_lock *lock);

#endif
