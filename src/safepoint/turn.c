/* Every access is seq_cst, which is the fence that wait/eventcount.h asks of a waker. */
#include "safepoint/turn.h"

struct bidder {
    struct lull_turn *turn;
    const void *thread;
    uint64_t ticket;
};

static bool take(struct lull_turn *turn, const void *thread)
{
    const void *nobody = NULL;
    return atomic_load(&turn->holder) == NULL &&
           atomic_compare_exchange_strong(&turn->holder, &nobody, thread);
}

static void wake(struct lull_turn *turn)
{
    if (lull_eventcount_has_sleepers(&turn->sleepers)) {
        lull_eventcount_wake_all(&turn->sleepers);
    }
}

bool lull_turn_try(struct lull_turn *turn, const void *thread)
{
    return atomic_load(&turn->bid) == 0 && take(turn, thread);
}

static bool bid_and_take(void *arg)
{
    const struct bidder *bidder = arg;
    uint64_t standing = atomic_load(&bidder->turn->bid);
    while (standing == 0 || standing > bidder->ticket) {
        if (atomic_compare_exchange_weak(&bidder->turn->bid, &standing, bidder->ticket)) {
            standing = bidder->ticket;
        }
    }
    return standing == bidder->ticket && take(bidder->turn, bidder->thread);
}

int lull_turn_wait(struct lull_turn *turn, const void *thread, uint64_t deadline)
{
    struct bidder bidder = {turn, thread, atomic_fetch_add(&turn->tickets, 1) + 1};
    int result = lull_wait_on(&turn->sleepers, bid_and_take, &bidder, deadline);
    if (atomic_compare_exchange_strong(&turn->bid, &bidder.ticket, 0)) {
        wake(turn);
    }
    return result;
}

void lull_turn_end(struct lull_turn *turn)
{
    atomic_store(&turn->holder, NULL);
    wake(turn);
}
