/*
 * Tortures events and word waits. Every token must be taken exactly once, and every waiter must see
 * each announcement.
 */
#include "torture/part.h"

#include <errno.h>

enum {
    STEPS = 40,
    MAX_WAITERS = 4
};

struct round {
    lull_event *event; /* NULL if the threads wait on `offered` as a word */
    uint64_t seed;
    bool takes_tokens;
    atomic_uint offered; /* tokens, or announcements */
    atomic_uint taken;
    atomic_uint consumed;
    /* Not atomic, so that TSan checks the event's ordering. */
    unsigned payloads[STEPS * MAX_WAITERS];
    unsigned total;
};

static lull_event persistent;
static bool has_persistent;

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

static int wait_once(struct claim *claim, uint64_t deadline)
{
    struct round *round = claim->round;
    lull_ready_fn ready = round->takes_tokens ? take_token : is_announced;
    if (round->event != NULL) {
        return lull_event_wait(round->event, ready, claim, deadline);
    }
    int result = 0;
    while (result == 0 && !ready(claim)) {
        result = lull_word_wait((const uint32_t *)&round->offered, claim->next, deadline);
    }
    return result;
}

static void run_waiter(void *arg, unsigned index)
{
    struct round *round = arg;
    uint64_t random = round->seed + index;
    struct claim claim = {.round = round};
    for (;; claim.next++) {
        int result = 0;
        do {
            uint64_t deadline = some_deadline(&random);
            result = wait_once(&claim, deadline);
            CHECK(result == 0 || (result == -ETIMEDOUT && lull_now() >= deadline));
        } while (result != 0);
        if (claim.next >= round->total) {
            return;
        }
        CHECK(round->payloads[claim.next] == claim.next + 1);
        if (round->takes_tokens) {
            round->payloads[claim.next] = 0;
        }
        atomic_fetch_add_explicit(&round->consumed, 1, memory_order_release);
        test_random_pause(&random);
    }
}

static void offer(struct round *round, unsigned number)
{
    if (number < round->total) {
        round->payloads[number] = number + 1;
    }
    /* This is only a release store, so that the full fence must come from lull. */
    atomic_store_explicit(&round->offered, number + 1, memory_order_release);
    if (round->event != NULL) {
        (round->takes_tokens ? lull_event_notify_one : lull_event_notify)(round->event);
    } else {
        (round->takes_tokens ? lull_word_wake_one
                             : lull_word_wake)((const uint32_t *)&round->offered);
    }
}

void events_open(void)
{
    CHECK(lull_event_init(&persistent, 0) == 0);
    has_persistent = true;
}

void events_round(uint64_t *random)
{
    unsigned waiters = between(random, 1, MAX_WAITERS);
    struct round round = {.seed = test_random(random), .takes_tokens = one_in(random, 2)};
    round.total = round.takes_tokens ? STEPS * waiters : STEPS;
    lull_event fresh;
    CHECK(lull_event_init(&fresh, one_in(random, 4) ? LULL_SHARED : 0) == 0);
    if (!one_in(random, 3)) {
        round.event = has_persistent && one_in(random, 2) ? &persistent : &fresh;
    }
    struct test_team *team = test_team_start(waiters, run_waiter, &round);
    unsigned offered = 0;
    while (offered < round.total) {
        test_random_pause(random);
        for (unsigned burst = between(random, 1, waiters); burst > 0 && offered < round.total;
             burst--) {
            offer(&round, offered++);
        }
        await_count(&round.consumed, round.takes_tokens ? offered : offered * waiters, NULL);
    }
    /* Each waiter exits on one of these last offers, so each needs a wake-up of its own. */
    for (unsigned waiter = 0; waiter < waiters; waiter++) {
        offer(&round, offered++);
    }
    test_team_join(team);
    CHECK(round.consumed == STEPS * waiters);
}
