/*
 * Deferring the waiters that events keep waking in vain.
 *
 * Only a waiter's own thread may call its `ready`, so an event has to wake every waiter that it
 * might concern. Among many waiters that would cost more than the events themselves. So a waiter
 * that has been woken several times in quick succession, with nothing to do, becomes a candidate
 * for deferral. A deferred waiter sleeps through events, and checks its condition at intervals that
 * grow with the number of waiters, up to a third of its wait. Four rules limit how late that makes
 * it:
 *
 * 1. A notify wakes it at once.
 * 2. So does a rare event: one from a source or a callback that has had none for an interval.
 * 3. If a waiter finds its condition true when an interval ends, frequent events do concern the
 *    waiters after all. Deferral is then suspended for some seconds. So it makes few waits late,
 *    and threads that pass a token round cannot make each other ever later.
 * 4. Two candidates are never deferred, so that one can lead and one follow. When one of the two
 *    ends its wait, it wakes a deferred waiter to take its place. That wake-up cannot be missed,
 *    because a waiter enters the eventcount before it checks whether both places are taken.
 *
 * Every such sleep has a timeout. A race among the figures here can only change its length.
 */
#ifndef LULL_ENGINE_DEFERRAL_H
#define LULL_ENGINE_DEFERRAL_H

#include "engine/types.h"

/* One wait's state. It starts as all zero. */
struct lull_deferral {
    unsigned futile_sleeps; /* consecutive sleeps after which the thread handled no event */
    uint64_t futile_since;
    bool is_candidate;
    bool stays_awake;   /* it is one of the two of rule 4 */
    bool has_timed_out; /* its last sleep was a deferral, and lasted to the end of the interval */
    bool continues;     /* its last sleep was a deferral, and the engine was busy throughout */
};

/*
 * Call it before each sleep of a wait that began at `start`. Returns when a deferral would end, or
 * 0 if the wait should sleep in another way.
 */
uint64_t lull_deferral_plan(struct lull_deferral *self, lull_engine *engine, uint64_t start,
                            uint64_t now);

/*
 * Call it after entering the eventcount. It returns false if the thread must stay awake (rule 4).
 */
bool lull_deferral_may_sleep(struct lull_deferral *self, lull_engine *engine);

/* Whether any event has been handled since `time`, at which the caller was already deferred. */
bool lull_deferral_had_event(const lull_engine *engine, uint64_t time);

/* Call it at the end of a wait that has slept.
 */
void lull_deferral_finish(const struct lull_deferral *self, lull_engine *engine, bool has_succeeded,
                          uint64_t now);

/* The slow path of lull_deferral_record_event(). Returns whether the event is rare. */
bool lull_deferral_record_origin(lull_engine *engine, uintptr_t origin);

/* Call it after handling an event. `origin` is the address of its source, descriptor or function.
 */
static inline void lull_deferral_record_event(struct lull_context *context, uintptr_t origin)
{
    if (LULL_UNLIKELY(LULL_GET(&context->engine->deferral.eventcount.count) != 0)) {
        context->had_rare_event |= lull_deferral_record_origin(context->engine, origin);
    }
}

#endif
