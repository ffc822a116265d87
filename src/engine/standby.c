/* Sampling the other threads' calls to decide on standby, which standby.h describes. */
#include "engine/standby.h"

#include "clock/clock.h"

/*
 * The other threads are busy if they call the engine at least once in this time, multiplied by the
 * number of long waiters. Waking those waiters is what slows the calls down.
 */
#define BUSY_CALL_GAP_NS (50 * LULL_US)

/* A thread other than the progress thread goes on standby only after it has waited this long. */
#define LONG_WAIT_NS LULL_MS

/* Bounds how late a waiter on standby notices its condition, or that the others have left. */
#define MAX_SLEEP_NS LULL_MS

/*
 * Reading another thread's context takes up to 250 ns. With many contexts, their totals are reused
 * for this long for each. A thread on standby needs fresher ones, because it polls nothing.
 */
#define REUSE_PER_CONTEXT_NS (64 * LULL_US)
#define STANDBY_REUSE_PER_CONTEXT_NS LULL_US

enum {
    FEW_CONTEXTS = 32,
    /* A sample needs this many calls to show that the other threads are busy. */
    MIN_SAMPLE_CALLS = 4
};

/* Sums the counts of all contexts, unless there are many and a waiter has just done so. */
static void update_totals(lull_engine *engine, uint64_t now, uint64_t reuse_per_context_ns)
{
    struct lull_call_totals *totals = &engine->totals;
    unsigned count = LULL_GET(&engine->context_count);
    if (count > FEW_CONTEXTS && now < LULL_GET(&totals->time) + count * reuse_per_context_ns) {
        return;
    }
    uint64_t calls = 0;
    uint64_t wait_hits = 0;
    for (const struct lull_context *context = lull_context_first(engine); context != NULL;
         context = context->next) {
        calls += LULL_GET(&context->calls);
        wait_hits += LULL_GET(&context->wait_hits);
    }
    LULL_SET(&totals->calls, calls);
    LULL_SET(&totals->wait_hits, wait_hits);
    LULL_SET(&totals->time, now);
}

/*
 * For the progress thread, another thread's wait that keeps handling events is as good as a stream
 * of calls. Other waiters do not count such a wait, because they have conditions of their own that
 * its events may satisfy.
 */
static uint64_t count_other_calls(const struct lull_context *self)
{
    const struct lull_call_totals *totals = &self->engine->totals;
    uint64_t calls = lull_sub_time(LULL_GET(&totals->calls), LULL_GET(&self->calls));
    if (lull_context_is_progress_thread(self)) {
        calls += lull_sub_time(LULL_GET(&totals->wait_hits), LULL_GET(&self->wait_hits));
    }
    return calls;
}

bool lull_standby_sample(struct lull_standby *standby, const struct lull_context *context,
                         uint64_t now)
{
    lull_engine *engine = context->engine;
    bool is_progress_thread = lull_context_is_progress_thread(context);
    if (is_progress_thread && atomic_load(&engine->thread_must_lead)) {
        return false;
    }
    update_totals(engine, now,
                  standby->is_busy ? STANDBY_REUSE_PER_CONTEXT_NS : REUSE_PER_CONTEXT_NS);
    uint64_t time = LULL_GET(&engine->totals.time);
    uint64_t calls = count_other_calls(context);
    uint64_t new_calls = lull_sub_time(calls, standby->sample_calls);
    if (standby->first_sample_time == 0) {
        standby->first_sample_time = now;
        atomic_fetch_add(&engine->long_waiters, 1);
    } else if (time != standby->sample_time || new_calls != 0) {
        uint64_t undeferred = lull_sub_time(atomic_load(&engine->long_waiters),
                                            LULL_GET(&engine->deferral.eventcount.count));
        uint64_t gap_ns = BUSY_CALL_GAP_NS * lull_max(undeferred, 1);
        standby->is_busy = new_calls >= lull_sub_time(time, standby->sample_time) / gap_ns;
        if (standby->is_busy && new_calls < MIN_SAMPLE_CALLS) {
            /* The sample is too short to mean anything, so it continues. */
            standby->is_busy = false;
            return false;
        }
    }
    standby->sample_time = time;
    standby->sample_calls = calls;
    return standby->is_busy &&
           (is_progress_thread || now - standby->first_sample_time >= LONG_WAIT_NS);
}

uint64_t lull_standby_sleep_ns(const struct lull_standby *standby, uint64_t now)
{
    /* The sleep must be long enough for busy threads to make a sample's worth of calls. */
    uint64_t length = lull_policy_timed_sleep(now - standby->first_sample_time);
    return lull_min(lull_max(length, MIN_SAMPLE_CALLS * BUSY_CALL_GAP_NS), MAX_SLEEP_NS);
}
