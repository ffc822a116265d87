/*
 * The waiter. Every wait in lull runs through it: it gathers observations, passes them to the
 * policy, and spins or yields. wait/idle.h adds sleeping on an eventcount. A caller that sleeps in
 * some other way writes this loop:
 *
 *     lull_wait_begin(&wait, options);
 *     while (!ready()) {
 *         step = lull_wait_step(&wait);
 *         if (step == LULL_STEP_TIMEOUT) return lull_fail_timeout();
 *         if (step == LULL_STEP_SLEEP) { sleep; lull_wait_record_sleep(&wait); }
 *     }
 *     lull_wait_end(&wait);
 *
 * Such a caller makes its sleep through wait/sleep_hook.h, as lull_wait_sleep() in wait/sleep.h
 * does.
 *
 * Callers pass what they know in the options, and write no other field of the wait. Everything here
 * is async-signal-safe and preserves errno.
 */
#ifndef LULL_WAIT_WAIT_H
#define LULL_WAIT_WAIT_H

#include "sys/cpu.h"
#include "sys/error.h"
#include "trace/trace.h"
#include "wait/callback.h"
#include "wait/history.h"
#include "wait/occupancy.h"
#include "wait/stacking.h"
#include "wait/starvation.h"
#include "wait/tracing.h"

#include <lull/wait.h>

/* Locates a peer that last ran on `peer_cpu`, which is negative if that is unknown. */
static inline enum lull_peer lull_peer_on(int peer_cpu, int cpu)
{
    if (peer_cpu < 0) {
        return LULL_PEER_UNKNOWN;
    }
    return peer_cpu == cpu ? LULL_PEER_HERE : LULL_PEER_ELSEWHERE;
}

/* What the caller must do after a step. */
enum lull_step {
    LULL_STEP_POLL,
    LULL_STEP_SLEEP,
    LULL_STEP_TIMEOUT
};

/* What a thread has observed about its CPU, over its waits at all sites. */
struct lull_wait_thread {
    struct lull_participant participant;
    struct lull_starvation starvation;
    struct lull_stacking stacking;
    uint64_t yielded_at;
    unsigned waits_since_yield; /* waits since it last yielded, or was due to */
    unsigned slow_yields;
    unsigned hint;         /* the CPU given to lull_wait_hint() plus one, or 0 */
    unsigned switches;     /* how many of its last yields in a row let another thread run */
    bool saw_foreign_load; /* its last observation found foreign load */
};

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_wait_thread lull_wait_thread;

static inline int lull_fail_no_condition(void)
{
    return lull_fail(-EINVAL, "a wait needs a `ready` function");
}

LULL_INLINE void lull_wait_begin(struct lull_wait *wait, struct lull_wait_options options)
{
    wait->polls_left = 0;
    wait->stage = LULL_STAGE_FRESH;
    wait->expired = options.deadline == 0;
    wait->has_entered = false;
    wait->traced = false;
    wait->traces_end = false;
    wait->hint = (int)(lull_wait_thread.hint - 1);
    wait->now = 0;
    wait->options = options;
    lull_wait_thread.hint = 0;
}

/* The slow path of lull_wait_step(). */
enum lull_step lull_wait_decide(struct lull_wait *wait);

/*
 * Call it after each poll that found nothing. It returns a timeout only after the caller has made a
 * poll that started after the deadline.
 */
static inline enum lull_step lull_wait_step(struct lull_wait *wait)
{
    if (wait->polls_left == 0) {
        return lull_wait_decide(wait);
    }
    wait->polls_left--;
    /* Another library's poll takes long enough, and has its own pause if it needs one. */
    if (!wait->options.is_opaque &&
        !(wait->options.has_long_polls && wait->stage == LULL_STAGE_OPTIMISTIC)) {
        lull_cpu_relax();
    }
    return LULL_STEP_POLL;
}

/* Call it instead of a step if spinning cannot help. The wait moves to its sleeping stage. */
void lull_wait_stop_spinning(struct lull_wait *wait);

/* Brings wait->now up to date, and returns it. */
static inline uint64_t lull_wait_read_clock(struct lull_wait *wait)
{
    wait->now = lull_now();
    return wait->now;
}

/*
 * Pauses between two polls of a stream of events, so that several events accumulate. A consumer
 * that is right behind its producer takes each cache line just before the producer writes it, and
 * both then run at a fraction of their speed.
 */
void lull_wait_for_batch(void);

/*
 * Yields the CPU, counts the yield, and stamps `row`, which the thread stamped last at `start`.
 * Returns the time after the yield.
 */
uint64_t lull_wait_yield(struct lull_occupancy_row *row, uint64_t start);

/* Updates the wait history at the end of a wait that got past its optimistic stage. */
void lull_wait_update_history(struct lull_wait *wait);

/* Call it when a poll has found something. Another step starts a new wait with the same options. */
static inline void lull_wait_end(struct lull_wait *wait)
{
    if (LULL_UNLIKELY(wait->traces_end)) {
        lull_wait_trace_end(wait, false);
    }
    if (wait->stage > LULL_STAGE_OPTIMISTIC) {
        lull_wait_update_history(wait);
        if (wait->has_entered) {
            wait->has_entered = false;
            lull_eventcount_leave(wait->options.eventcount);
        }
    }
    wait->polls_left = 0;
    wait->stage = LULL_STAGE_FRESH;
}

#endif
