/* Deciding which waiters are deferred, and for how long. deferral.h gives the rules. */
#include "engine/deferral.h"

#include "clock/clock.h"

enum {
    /* A waiter is deferred once it is woken this many times within the length of two deferrals. */
    FUTILE_SLEEPS = 4,
    AWAKE_CANDIDATES = 2
};

uint64_t lull_deferral_plan(struct lull_deferral *self, lull_engine *engine, uint64_t start,
                            uint64_t now)
{
    struct lull_deferral_state *state = &engine->deferral;
    bool continues = self->continues;
    self->continues = false;
    if (self->futile_sleeps++ == 0) {
        self->futile_since = now;
    }
    if (!continues && self->futile_sleeps <= FUTILE_SLEEPS) {
        return 0;
    }
    self->futile_sleeps = 0;
    uint64_t since = lull_max(start, LULL_GET(&state->last_success[lull_log2(now - start)]));
    uint64_t length =
        lull_policy_deferral(lull_sub_time(now, since), LULL_GET(&engine->long_waiters));
    if (self->stays_awake || now - self->futile_since >= 2 * length) {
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

void lull_deferral_finish(const struct lull_deferral *self, lull_engine *engine, uint64_t age_ns,
                          uint64_t now)
{
    struct lull_deferral_state *state = &engine->deferral;
    /* If no waiter of twice this age could be deferred, there is nothing to record. */
    for (uint64_t age = 2 * age_ns; lull_policy_deferral(age, LULL_GET(&engine->long_waiters)) != 0;
         age /= 2) {
        LULL_SET(&state->last_success[lull_log2(age)], now);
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
    /* A new origin replaces the oldest, and counts as rare only if that one would have. */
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
