/*
 * A source's lock, as its owner uses it.
 *
 * Under a stream of events the lock is free only for the instant between two polls, which a waiter
 * that naps never meets. So after a while it makes a claim. A holder that finds one leaves the lock
 * taken and marks it HANDED, and the first claimant to clear that mark is the next holder. An idle
 * poll does not look for claims.
 */
#include "clock/clock.h"
#include "engine/arm.h"
#include "engine/seat.h"
#include "engine/watch.h"

/* A lock that is handed over lies unused until its claimant runs, so short waits make no claim. */
#define CLAIM_AFTER_NS (100 * LULL_US)

#define HANDED 1U
#define CLAIM 2U /* the bits from here up count the claimants */

struct locker {
    lull_source *source;
    uint64_t since; /* 0 before the first try */
    bool has_claim;
};

/* The thread's seat, if it is inside one of this source's callbacks. */
static struct lull_seat *seat_inside(const lull_source *source)
{
    struct lull_seat *seat = lull_seat_innermost();
    while (seat != NULL && atomic_load_explicit(&seat->using, memory_order_relaxed) != source) {
        seat = seat->outer;
    }
    return seat;
}

static void note_borrowing(const lull_source *source)
{
    struct lull_seat *seat = source->unserialized ? seat_inside(source) : NULL;
    if (seat != NULL) {
        seat->borrowed = true;
    }
}

bool lull_source_trylock(lull_source *source)
{
    if (!lull_source_take(source)) {
        return false;
    }
    note_borrowing(source);
    return true;
}

bool lull_source_hand_to_claimant(lull_source *source)
{
    unsigned claims = atomic_load(&source->claims);
    while (claims != 0 &&
           !atomic_compare_exchange_weak(&source->claims, &claims, claims | HANDED)) {
    }
    return claims != 0;
}

/* Returns whether the lock came with it. */
static bool withdraw_claim(struct locker *locker)
{
    atomic_uint *word = &locker->source->claims;
    unsigned claims = atomic_load(word);
    while (!atomic_compare_exchange_weak(word, &claims, (claims - CLAIM) & ~HANDED)) {
    }
    locker->has_claim = false;
    if ((claims & HANDED) == 0) {
        return false;
    }
    note_borrowing(locker->source);
    return true;
}

static bool got_lock(void *arg)
{
    struct locker *locker = arg;
    lull_source *source = locker->source;
    if (lull_source_trylock(source)) {
        return true;
    }
    if (locker->has_claim) {
        return (atomic_load(&source->claims) & HANDED) != 0 && withdraw_claim(locker);
    }
    uint64_t now = lull_now();
    if (locker->since == 0) {
        locker->since = now;
    } else if (now - locker->since >= CLAIM_AFTER_NS) {
        atomic_fetch_add(&source->claims, CLAIM);
        locker->has_claim = true;
    }
    return false;
}

int lull_source_lock(lull_source *source, uint64_t deadline)
{
    struct locker locker = {.source = source};
    int result = lull_poll_until(got_lock, &locker, deadline);
    if (locker.has_claim && withdraw_claim(&locker)) {
        return 0;
    }
    if (result == -ETIMEDOUT) {
        return lull_set_error(result, "source \"%s\" was still locked at the deadline",
                              source->name);
    }
    return result;
}

void lull_source_disturb(lull_source *source)
{
    if (atomic_exchange(&source->watch, LULL_UNWATCHED) != LULL_UNWATCHED) {
        lull_watch_wake_watcher(source->engine);
    }
}

/* Posting may undo the arming of any source; polling, only of one that says so. */
static inline void give_back(lull_source *source, bool held, bool early)
{
    enum lull_source_watch watch = lull_source_give(source, held && !lull_source_hand_over(source));
    if (LULL_UNLIKELY(watch != LULL_UNWATCHED) &&
        (watch == LULL_WANTED || !early || lull_source_has(source, LULL_SOURCE_ARM_LAST))) {
        lull_source_disturb(source);
    }
}

void lull_source_unlock(lull_source *source)
{
    struct lull_seat *seat = seat_inside(source);
    if (LULL_LIKELY(seat != NULL && seat->holds_lock)) {
        seat->holds_lock = false;
        give_back(source, true, true);
    } else if (seat != NULL && source->unserialized) {
        bool held = seat->borrowed;
        seat->borrowed = false;
        give_back(source, held, !held);
    } else {
        give_back(source, true, false);
    }
    if (LULL_UNLIKELY(seat != NULL && seat->looks_as_watcher)) {
        lull_arm_leave_early(seat);
    }
}
