/* Deciding which waiters are deferred, and for how long. deferral.h gives the rules. */
#include "engine/deferral.h"

#include "clock/clock.h"

/*
 * Waiters are deferred only if each is woken at least once in this time for each of them. Those
 * wake-ups then take about a quarter of a CPU.
 */
#define COSTLY_GAP_PER_WAITER_NS (32 * LULL_US)

/* The bounds of the suspension of rule 3. It doubles if a wait is late again soon after it. */
#define MIN_SUSPENSION_NS (2 * LULL_SECOND)
#define MAX_SUSPENSION_NS (64 * LULL_SECOND)

enum {
    /* The number of sleeps from which a waiter judges how often it is woken. */
    FUTILE_SLEEPS = 4,
    AWAKE_CANDIDATES = 2
};

uint64_t lull_deferral_plan(struct lull_deferral *self, lull_engine *engine, uint64_t start,
                            uint64_t now)
{
    struct lull_deferral_state *state = &engine->deferral;
    bool continues = self->continues;
    self->continues = false;
    self->has_timed_out = false;
    if (self->futile_sleeps++ == 0) {
        self->futile_since = now;
    }
    if (!continues && self->futile_sleeps <= FUTILE_SLEEPS) {
        return 0;
    }
    self->futile_sleeps = 0;
    unsigned waiters = LULL_GET(&engine->long_waiters);
    uint64_t length = lull_policy_deferral(now - start, waiters);
    if (length == 0 || self->stays_awake ||
        now - self->futile_since >= COSTLY_GAP_PER_WAITER_NS * waiters * FUTILE_SLEEPS ||
        now < LULL_GET(&state->late_at) + LULL_GET(&state->suspension_ns)) {
        return 0;
    }
    self->is_candidate = true;
    if (LULL_GET(&state->length_ns) != length) {
        LULL_SET(&state->length_ns, length);
    }
    /* Waiters that wake at the same time share a timer interrupt, and find the CPU awake. */
    return (now | (length - 1)) + 1;
}

bool lull_deferral_may_sleep(struct lull_deferral *self, lull_engine *engine)
{
    atomic_uint *awake = &engine->deferral.awake_candidates;
    unsigned count = atomic_load(awake);
    while (!self->stays_awake && count < AWAKE_CANDIDATES) {
        self->stays_awake = atomic_compare_exchange_weak(awake, &count, count + 1);
    }
    return !self->stays_awake;
}

bool lull_deferral_had_event(const lull_engine *engine, uint64_t time)
{
    bool found = false;
    for (int index = 0; index < LULL_EVENT_ORIGINS; index++) {
        found |= LULL_GET(&engine->deferral.events[index].time) >= time;
    }
    return found;
}

static void suspend(struct lull_deferral_state *state, uint64_t now)
{
    uint64_t length = LULL_GET(&state->suspension_ns);
    uint64_t elapsed = lull_sub_time(now, LULL_GET(&state->late_at));
    if (elapsed >= length) {
        length = elapsed < 2 * length ? lull_min(2 * length, MAX_SUSPENSION_NS) : MIN_SUSPENSION_NS;
        LULL_SET(&state->suspension_ns, length);
        LULL_SET(&state->late_at, now);
    }
    lull_eventcount_wake_all(&state->eventcount);
}

void lull_deferral_finish(const struct lull_deferral *self, lull_engine *engine, bool has_succeeded,
                          uint64_t now)
{
    struct lull_deferral_state *state = &engine->deferral;
    if (has_succeeded && self->has_timed_out) {
        suspend(state, now);
    }
    if (self->stays_awake) {
        atomic_fetch_sub(&state->awake_candidates, 1);
    }
    if (self->is_candidate && atomic_load(&state->awake_candidates) < AWAKE_CANDIDATES &&
        lull_eventcount_has_sleepers(&state->eventcount)) {
        lull_eventcount_wake_one(&state->eventcount);
    }
}

bool lull_deferral_record_origin(lull_engine *engine, uintptr_t origin)
{
    struct lull_deferral_state *state = &engine->deferral;
    /*
     * A new origin takes the oldest entry, and is judged by that entry's time. So where more
     * origins are busy than there are entries, none of them is rare.
     */
    int chosen = 0;
    for (int index = 0; index < LULL_EVENT_ORIGINS; index++) {
        if (LULL_GET(&state->events[index].origin) == origin) {
            chosen = index;
            break;
        }
        if (LULL_GET(&state->events[index].time) < LULL_GET(&state->events[chosen].time)) {
            chosen = index;
        }
    }
    uint64_t now = lull_now();
    uint64_t previous = LULL_GET(&state->events[chosen].time);
    LULL_SET(&state->events[chosen].origin, origin);
    LULL_SET(&state->events[chosen].time, now);
    return lull_sub_time(now, previous) >= LULL_GET(&state->length_ns);
}
