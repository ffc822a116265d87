/* Decides when a waiter pauses, and for how long; see wait/contention.h. */
#include "wait/contention.h"

#include "trace/counters.h"
#include "wait/mode.h"
#include "wait/sleep.h"

/*
 * Waits that start this close together leave time for little but moving cache lines. Threads whose
 * waits are further apart gain more by working in parallel than by taking turns.
 */
#define QUICK_NS 650

/* After this long without a wait, the earlier ones say nothing about the next. */
#define FORGET_NS (500 * LULL_US)

/* Both are the time of some tens of transfers of a cache line, or of a hundred locks. */
#define BACKOFF_SPIN_NS (4 * LULL_US)
#define BATCH_PAUSE_NS 2500

enum {
    /* After this many quick waits in a row, that many of the following waits back off. */
    QUICK_WAITS = 3,
    BACKOFFS = 6,
    /* A backoff sleeps for this many budgets, so that waking up takes little of the CPU. */
    BACKOFF_SLEEP_BUDGETS = 4,
    /* Where pauses keep failing, one wait in 2^10 pauses, which costs each a few nanoseconds. */
    MAX_BATCH_MISSES = 10
};

/* The thread's latest waits for one lock. */
static LULL_THREAD_LOCAL struct {
    uintptr_t site;
    uint64_t waited_at; /* when the last one started, or its backoff ended */
    unsigned quick_waits;
    unsigned backoffs_left;
} recent;

static void spin_until(uint64_t end)
{
    while (lull_now() < end) {
        lull_cpu_relax();
    }
}

static void record_wait(uintptr_t site, uint64_t now)
{
    uint64_t interval = now - recent.waited_at;
    recent.waited_at = now;
    if (recent.site != site || interval >= FORGET_NS) {
        recent.site = site;
        recent.quick_waits = 0;
        recent.backoffs_left = 0;
    } else if (interval >= QUICK_NS) {
        recent.quick_waits = 0;
    } else if (++recent.quick_waits >= QUICK_WAITS) {
        recent.backoffs_left = BACKOFFS;
    }
}

void lull_contention_begin(struct lull_wait *wait)
{
    if (wait->expired) {
        return;
    }
    record_wait(wait->options.site, lull_now());
    if (recent.backoffs_left != 0) {
        recent.backoffs_left--;
        while (wait->now == 0) {
            lull_wait_step(wait);
        }
        lull_contention_back_off(wait);
    }
}

void lull_contention_back_off(struct lull_wait *wait)
{
    static _Atomic uint32_t never_woken;
    const struct lull_observations *observed = &wait->observed;
    uint64_t deadline = wait->options.deadline;
    if (wait->expired || observed->mode != LULL_WAIT_AUTO) {
        return;
    }
    if (!lull_policy_has_cpu_to_spare(observed)) {
        uint64_t length = BACKOFF_SLEEP_BUDGETS * lull_policy_budget(observed);
        lull_wait_stop_spinning(wait);
        lull_wait_sleep(wait, &never_woken, 0, false, lull_min(wait->now + length, deadline));
        lull_wait_end(wait);
    } else if (wait->action == LULL_SPIN) {
        spin_until(lull_min(wait->now + BACKOFF_SPIN_NS, deadline));
    }
    recent.waited_at = lull_now();
}

void lull_contention_reset(void)
{
    recent.site = 0;
}

bool lull_batch_is_likely(const struct lull_wait *wait)
{
    if (wait->stage != LULL_STAGE_OPTIMISTIC && wait->stage != LULL_STAGE_FIRST_SPIN) {
        return false;
    }
    struct lull_history *history = &lull_histories[wait->history];
    if (history->batch_skips != 0) {
        history->batch_skips--;
        return false;
    }
    return lull_wait_get_mode() == LULL_WAIT_AUTO;
}

void lull_batch_pause(void)
{
    spin_until(lull_now() + BATCH_PAUSE_NS);
    lull_count(LULL_COUNTER_SPIN_NS, BATCH_PAUSE_NS);
}

void lull_batch_report(const struct lull_wait *wait, bool has_grown)
{
    struct lull_history *history = &lull_histories[wait->history];
    /* A late signal can look like a batch, so one hit does not cancel many misses. */
    history->batch_misses =
        (uint8_t)(has_grown ? lull_sub_time(history->batch_misses, 1)
                            : lull_min(history->batch_misses + 1U, MAX_BATCH_MISSES));
    history->batch_skips = (uint16_t)(has_grown ? 0 : (1U << history->batch_misses) - 1);
}
