/*
 * The sleeping stage of a wait. An opaque wait (see wait/state.h) differs from others in four ways:
 *
 * - It polls many times before and after each sleep, because one poll may not check everything.
 * - Its sleeps have a timeout even on an eventcount, because a notification may never come.
 * - If notifications keep waking it without ending the wait, it ignores them for a while. That
 *   saves each notifier a system call.
 * - If its polls take far longer than usual, they have probably done work, so its next sleeps are
 *   short.
 */
#include "wait/idle.h"

#include "wait/sleep.h"

enum {
    POLLS_BEFORE_SLEEP = 2 * LULL_OPAQUE_POLLS_PER_SWEEP,
    FREE_SPURIOUS_WAKEUPS = 4,
    /* Notifications are then ignored for this fraction of the time waited so far. */
    IGNORING_DIVISOR = 4,
    /* Polls are slow if they take this many times longer than usual. */
    SLOW_FACTOR = 3,
    /* The usual time drops at once to a shorter sample, and grows by this fraction otherwise. */
    USUAL_GROWTH_DIVISOR = 256
};

/* The time that cold caches may add to the polls between two sleeps. */
#define COLD_CACHE_NS (40 * LULL_US)

static LULL_THREAD_LOCAL uint32_t usual_polls_ns;

static bool polls_were_slow(uint64_t elapsed_ns)
{
    uint64_t usual = usual_polls_ns;
    usual_polls_ns = (uint32_t)lull_min(elapsed_ns, usual + usual / USUAL_GROWTH_DIVISOR + 1);
    return elapsed_ns > SLOW_FACTOR * usual + COLD_CACHE_NS;
}

static uint64_t sleep_length(const struct lull_wait *wait)
{
    uint64_t waited_ns = wait->now - wait->start;
    uint64_t length = lull_policy_timed_sleep(waited_ns);
    if (wait->options.baseline != LULL_BASELINE_NONE) {
        bool expects_notify = wait->has_entered && lull_histories[wait->history].was_notified;
        length = lull_policy_baseline_sleep(waited_ns, expects_notify);
    }
    /* An interrupt also makes polls slow, so the sleeps quickly double back to full length. */
    uint64_t since_work_ns =
        lull_max(wait->now - wait->sleep.worked_at, lull_policy_timed_sleep(0));
    return lull_min(length, since_work_ns);
}

static void sleep_and_leave(struct lull_wait *wait, struct lull_eventcount *eventcount,
                            uint64_t until)
{
    struct lull_sleep_state *sleep = &wait->sleep;
    uint64_t start = wait->now;
    lull_wait_sleep_on(wait, eventcount, sleep->ticket, until);
    sleep->was_notified = LULL_GET(&eventcount->word) != sleep->ticket;
    if (sleep->was_notified) {
        uint64_t notified_at = lull_max(LULL_GET(&eventcount->last_wake.time), start);
        wait->late_ns = lull_sub_time(wait->now, notified_at);
    }
    wait->has_entered = false;
    lull_eventcount_leave(eventcount);
}

static void sleep_once(struct lull_wait *wait)
{
    struct lull_eventcount *entered = wait->has_entered ? wait->options.eventcount : NULL;
    bool is_timed = wait->options.is_opaque || entered == NULL;
    uint64_t start = wait->now;
    uint64_t until =
        lull_min(wait->options.deadline, is_timed ? start + sleep_length(wait) : LULL_FOREVER);
    wait->sleep.used_eventcount = wait->has_entered;
    wait->sleep.was_notified = false;
    if (entered != NULL) {
        sleep_and_leave(wait, entered, until);
    } else {
        _Atomic uint32_t never_woken = 0;
        lull_wait_sleep(wait, &never_woken, 0, false, until);
    }
    if (!wait->sleep.was_notified) {
        wait->late_ns = (wait->now - start) / 2;
    }
}

static void enter(struct lull_wait *wait)
{
    wait->sleep.ticket = lull_eventcount_enter(wait->options.eventcount);
    wait->has_entered = true;
}

static void enter_or_sleep_opaque(struct lull_wait *wait)
{
    struct lull_sleep_state *sleep = &wait->sleep;
    if (!sleep->has_polled) {
        if (sleep->was_notified && ++sleep->spurious_wakeups > FREE_SPURIOUS_WAKEUPS) {
            sleep->ignore_until = wait->now + (wait->now - wait->start) / IGNORING_DIVISOR;
        }
        if (wait->options.eventcount != NULL && wait->now >= sleep->ignore_until) {
            enter(wait);
        }
        sleep->has_polled = true;
        sleep->woke_at = sleep->woke_at != 0 ? sleep->woke_at : wait->now;
        wait->polls_left = POLLS_BEFORE_SLEEP;
        return;
    }
    if (polls_were_slow(lull_wait_read_clock(wait) - sleep->woke_at)) {
        sleep->worked_at = wait->now;
    }
    sleep_once(wait);
    sleep->has_polled = false;
    sleep->woke_at = wait->now;
    wait->polls_left = LULL_OPAQUE_POLLS_PER_SWEEP;
}

void lull_wait_enter_or_sleep(struct lull_wait *wait)
{
    if (wait->options.is_opaque) {
        enter_or_sleep_opaque(wait);
    } else if (wait->options.eventcount == NULL) {
        sleep_once(wait);
    } else if (!wait->has_entered) {
        enter(wait);
    } else {
        lull_wait_read_clock(wait);
        sleep_once(wait);
    }
}

int lull_wait_on(struct lull_eventcount *eventcount, lull_ready_fn ready, void *arg,
                 uint64_t deadline)
{
    return lull_wait_until(ready, arg,
                           (struct lull_wait_options){.deadline = deadline,
                                                      .site = (uintptr_t)ready,
                                                      .eventcount = eventcount});
}

void lull_wait_without_sleep(lull_ready_fn ready, void *arg, struct lull_wait_options options)
{
    struct lull_wait wait;
    lull_wait_begin(&wait, options);
    while (!ready(arg) && lull_wait_step(&wait) == LULL_STEP_POLL &&
           (wait.stage <= LULL_STAGE_OPTIMISTIC ||
            wait.observed.spent_ns < lull_policy_budget(&wait.observed))) {
    }
    lull_wait_end(&wait);
}

void lull_wait_sleep_on(struct lull_wait *wait, struct lull_eventcount *eventcount, uint32_t ticket,
                        uint64_t until)
{
    uint64_t start = wait->now;
    lull_wait_sleep(wait, &eventcount->word, ticket, eventcount->shared, until);
    lull_wake_measure(&eventcount->last_wake, start, wait->now);
}

void lull_park(struct lull_eventcount *eventcount, const atomic_bool *flag, uint64_t deadline)
{
    struct lull_wait wait = {.now = lull_now()};
    bool is_set = false;
    while (!is_set && wait.now < deadline) {
        uint32_t ticket = lull_eventcount_enter(eventcount);
        is_set = LULL_GET(flag);
        if (!is_set) {
            lull_wait_sleep_on(&wait, eventcount, ticket, deadline);
        }
        lull_eventcount_leave(eventcount);
    }
}
