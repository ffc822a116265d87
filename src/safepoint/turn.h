/*
 * Whose turn it is to request: a lock with deadlines, that starves nobody.
 *
 * Each waiter draws a ticket and bids it, and the lowest bid stands. Only that bidder may take the
 * lock. It withdraws the bid when it does so or gives up, and wakes the others to bid again. So
 * once a waiter has bid, only older ones come before it, and one that leaves holds nobody up.
 */
#ifndef LULL_SAFEPOINT_TURN_H
#define LULL_SAFEPOINT_TURN_H

#include "wait/idle.h"

/* All zeroes is its first state. */
struct lull_turn {
    _Atomic(const void *) holder; /* what stands for its thread, or NULL */
    _Atomic uint64_t tickets;
    _Atomic uint64_t bid; /* 0 for none */
    struct lull_eventcount sleepers;
};

bool lull_turn_try(struct lull_turn *turn, const void *thread);

/* 0 or -ETIMEDOUT. */
int lull_turn_wait(struct lull_turn *turn, const void *thread, uint64_t deadline);

void lull_turn_end(struct lull_turn *turn);

#endif
