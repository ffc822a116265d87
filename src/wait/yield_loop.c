#include "wait/yield_loop.h"

#include "clock/clock.h"
#include "wait/idle.h"

#include <sched.h>

/* What a cache miss or two may add to the time between two calls of one wait. */
#define GAP_NOISE_NS LULL_US

/* The usual gap follows a shorter one at once, and grows by this fraction after a longer one. */
enum {
    USUAL_GROWTH_DIVISOR = 64
};

/* libomp, the slowest of these loops, pauses 256 times between yields, for up to 60 ns each. */
#define MAX_USUAL_GAP_NS (20 * LULL_US)

/*
 * A loop that may be working begins a new wait this often. That is too soon for the wait to sleep
 * merely because it has lasted long, and it keeps the other sleeps short.
 */
#define MAX_DOUBTFUL_WAIT_NS (2 * LULL_MS)

/*
 * For a loop that may be working, lull only withholds yields that lose a time slice. Observing adds
 * a quarter to the cost of a yield, so after this many quick steps in a row the loop simply yields,
 * until a step is slow again.
 */
#define QUICK_STEP_NS (500 * LULL_US)
enum {
    TRUSTED_STEPS = 64
};

static LULL_THREAD_LOCAL struct {
    struct lull_wait wait;
    uint64_t returned_at;
    uint64_t usual_gap_ns;
    unsigned quick_steps;
} loop;

static bool is_new_wait(uintptr_t site, uint64_t now)
{
    uint64_t gap_ns = now - loop.returned_at;
    uint64_t usual = loop.returned_at != 0 ? loop.usual_gap_ns : MAX_USUAL_GAP_NS;
    loop.usual_gap_ns =
        lull_min(gap_ns, lull_min(usual + usual / USUAL_GROWTH_DIVISOR + 1, MAX_USUAL_GAP_NS));
    return site != loop.wait.options.site || gap_ns > usual + usual / 2 + GAP_NOISE_NS;
}

/* It sleeps only beside foreign load, where the library's own yield would take longer still. */
static void step_without_delaying_work(struct lull_wait *wait)
{
    if (lull_wait_step(wait) == LULL_STEP_SLEEP) {
        if (wait->observed.foreign_load) {
            lull_wait_enter_or_sleep(wait);
        } else {
            lull_wait_end(wait);
            wait->now = lull_wait_yield(lull_occupancy_row(sched_getcpu()), wait->now);
        }
    }
    if (wait->stage > LULL_STAGE_OPTIMISTIC && wait->now - wait->start >= MAX_DOUBTFUL_WAIT_NS) {
        lull_wait_end(wait);
    }
}

/* Returns the time after the step. */
static uint64_t observed_step(uintptr_t site, const char *name, bool may_be_working,
                              bool is_measured)
{
    struct lull_wait *wait = &loop.wait;
    uint64_t now = lull_now();
    if (is_new_wait(site, now)) {
        lull_wait_end(wait);
        lull_wait_begin(wait, (struct lull_wait_options){.deadline = LULL_FOREVER,
                                                         .site = site,
                                                         .name = name,
                                                         .baseline = LULL_BASELINE_YIELD,
                                                         .is_measured = is_measured});
    }
    if (may_be_working) {
        step_without_delaying_work(wait);
    } else {
        lull_wait_idle(wait);
    }
    /* A step that took any time has read the clock. */
    now = lull_max(now, wait->now);
    /* Any step may be the last, and others must not take the work after it for foreign load. */
    lull_participant_begin_work(&lull_wait_thread.participant, now);
    return now;
}

uint64_t lull_yield_loop_step(uintptr_t site, const char *name, bool may_be_working,
                              bool is_measured)
{
    uint64_t now = 0;
    if (may_be_working && loop.quick_steps == TRUSTED_STEPS && !is_measured && !lull_tracing()) {
        sched_yield();
        now = lull_now();
    } else {
        now = observed_step(site, name, may_be_working, is_measured);
    }
    bool is_quick = now - loop.returned_at < QUICK_STEP_NS && loop.wait.action == LULL_YIELD;
    loop.quick_steps = is_quick ? (unsigned)lull_min(loop.quick_steps + 1, TRUSTED_STEPS) : 0;
    loop.returned_at = now;
    return now;
}
