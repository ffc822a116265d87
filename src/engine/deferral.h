/*
 * Deferring the waiters that events keep waking in vain.
 *
 * Only a waiter's own thread may call its `ready`, so an event has to wake every waiter that it
 * might concern. Among many waiters that would cost more than the events themselves. So a waiter
 * that has been woken several times in quick succession, with nothing to do, becomes a candidate
 * for deferral. A deferred waiter sleeps through events, and checks its condition at intervals that
 * grow with the number of waiters. Four rules limit how late that makes it:
 *
 * 1. A notify wakes it at once.
 * 2. So does a rare event: one from a source or a callback that has had none for an interval.
 * 3. The interval is at most a third of the time since its wait began, and of the time since any
 *    wait of half its age or more succeeded. Otherwise threads that wait for each other in turn
 *    would make each other ever later.
 * 4. Two candidates are never deferred, so that one can lead and one follow. A candidate that ends
 *    its wait and leaves fewer wakes a deferred waiter. That cannot be missed, because a waiter
 *    enters the eventcount before it checks their number.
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
    bool stays_awake; /* it is one of the two of rule 4 */
    bool continues;   /* its last sleep was a deferral, and the engine was busy throughout */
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

/* Call it at the end of a wait that has slept. `age_ns` is its length if it succeeded, or else 0.
 */
void lull_deferral_finish(const struct lull_deferral *self, lull_engine *engine, uint64_t age_ns,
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
