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

enum {
    /* A sample needs this many calls to show that the other threads are busy. */
    MIN_SAMPLE_CALLS = 4
};

/*
 * For the progress thread, another thread's wait that keeps handling events is as good as a stream
 * of calls. Other waiters do not count such a wait, because they have conditions of their own that
 * its events may satisfy.
 */
static uint64_t count_other_calls(const struct lull_context *self)
{
    bool with_hits = lull_context_is_progress_thread(self);
    uint64_t calls = 0;
    for (const struct lull_context *other = lull_context_first(self->engine); other != NULL;
         other = other->next) {
        if (other != self) {
            calls += atomic_load_explicit(&other->calls, memory_order_relaxed);
            calls += with_hits ? atomic_load_explicit(&other->wait_hits, memory_order_relaxed) : 0;
        }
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
    uint64_t calls = count_other_calls(context);
    uint64_t new_calls = calls - standby->sample_calls;
    uint64_t gap_ns = BUSY_CALL_GAP_NS * lull_max(atomic_load(&engine->long_waiters), 1);
    bool busy = false;
    if (standby->first_sample_time == 0) {
        standby->first_sample_time = now;
        atomic_fetch_add(&engine->long_waiters, 1);
    } else {
        busy = new_calls >= (now - standby->sample_time) / gap_ns;
    }
    if (busy && new_calls < MIN_SAMPLE_CALLS) {
        /* The sample is too short to mean anything, so it continues. */
        return false;
    }
    standby->sample_time = now;
    standby->sample_calls = calls;
    return busy && (is_progress_thread || now - standby->first_sample_time >= LONG_WAIT_NS);
}

uint64_t lull_standby_sleep_ns(const struct lull_standby *standby, uint64_t now)
{
    /* The sleep must be long enough for busy threads to make a sample's worth of calls. */
    uint64_t length = lull_policy_timed_sleep(now - standby->first_sample_time);
    return lull_min(lull_max(length, MIN_SAMPLE_CALLS * BUSY_CALL_GAP_NS), MAX_SLEEP_NS);
}
