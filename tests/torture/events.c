/* Events: every token is taken once, and every waiter hears each announcement. */
#include "torture/part.h"

#include <errno.h>

enum {
    STEPS = 40,
    MOST_WAITERS = 4
};

struct round {
    lull_event *event;
    uint64_t seed;
    bool takes_tokens;
    atomic_uint offered; /* tokens, or announcements */
    atomic_uint taken;
    atomic_uint heard;
    unsigned goods[STEPS * MOST_WAITERS]; /* plain, so that ThreadSanitizer checks the order */
    unsigned total;
};

static lull_event lasting;
static bool has_lasting;

struct claim {
    struct round *round;
    unsigned next;
};

static bool take_token(void *arg)
{
    struct claim *claim = arg;
    struct round *round = claim->round;
    claim->next = atomic_load_explicit(&round->taken, memory_order_relaxed);
    while (claim->next < atomic_load_explicit(&round->offered, memory_order_acquire)) {
        if (atomic_compare_exchange_weak(&round->taken, &claim->next, claim->next + 1)) {
            return true;
        }
    }
    return false;
}

static bool is_announced(void *arg)
{
    struct claim *claim = arg;
    return claim->next < atomic_load_explicit(&claim->round->offered, memory_order_acquire);
}

static void wait_again_and_again(void *arg, unsigned index)
{
    struct round *round = arg;
    uint64_t random = round->seed + index;
    struct claim claim = {.round = round};
    for (;; claim.next++) {
        int result = 0;
        do {
            uint64_t deadline = some_deadline(&random);
            result = lull_event_wait(round->event, round->takes_tokens ? take_token : is_announced,
                                     &claim, deadline);
            CHECK(result == 0 || (result == -ETIMEDOUT && lull_now() >= deadline));
        } while (result != 0);
        if (claim.next >= round->total) {
            return;
        }
        CHECK(round->goods[claim.next] == claim.next + 1);
        if (round->takes_tokens) {
            round->goods[claim.next] = 0;
        }
        atomic_fetch_add_explicit(&round->heard, 1, memory_order_release);
        test_random_pause(&random);
    }
}

static void offer(struct round *round, unsigned number)
{
    if (number < round->total) {
        round->goods[number] = number + 1;
    }
    /* A plain store, so that the fence has to be lull's. */
    atomic_store_explicit(&round->offered, number + 1, memory_order_release);
    (round->takes_tokens ? lull_event_notify_one : lull_event_notify)(round->event);
}

void events_open(void)
{
    CHECK(lull_event_init(&lasting, 0) == 0);
    has_lasting = true;
}

void events_round(uint64_t *random)
{
    unsigned waiters = between(random, 1, MOST_WAITERS);
    struct round round = {.seed = test_random(random), .takes_tokens = one_in(random, 2)};
    round.total = round.takes_tokens ? STEPS * waiters : STEPS;
    lull_event fresh;
    CHECK(lull_event_init(&fresh, one_in(random, 4) ? LULL_SHARED : 0) == 0);
    round.event = has_lasting && one_in(random, 2) ? &lasting : &fresh;
    struct test_team *team = test_team_start(waiters, wait_again_and_again, &round);
    unsigned offered = 0;
    while (offered < round.total) {
        test_random_pause(random);
        for (unsigned burst = between(random, 1, waiters); burst > 0 && offered < round.total;
             burst--) {
            offer(&round, offered++);
        }
        await_count(&round.heard, round.takes_tokens ? offered : offered * waiters, NULL);
    }
    /* Each waiter leaves with one of these, so each needs a wake-up of its own. */
    for (unsigned waiter = 0; waiter < waiters; waiter++) {
        offer(&round, offered++);
    }
    test_team_join(team);
    CHECK(round.heard == STEPS * waiters);
}
