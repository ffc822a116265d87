/*
 * The complete idle step of a wait: it spins, yields, or sleeps on the eventcount in the wait's
 * options.
 *
 * The caller does the polling, so the eventcount's protocol spans two steps. One step enters the
 * eventcount and returns. The caller polls, as it does after any step, and the next step sleeps.
 */
#ifndef LULL_WAIT_IDLE_H
#define LULL_WAIT_IDLE_H

#include "wait/wait.h"

enum {
    /*
     * The number of polls by another library that together check all of its sources. Open MPI
     * checks some of its sources only once in eight polls.
     */
    LULL_OPAQUE_POLLS_PER_SWEEP = 8
};

/* For a wait that has decided to sleep: enters the eventcount, or sleeps if that is done. */
void lull_wait_enter_or_sleep(struct lull_wait *wait);

/* Call it after each poll that found nothing. Returns 0 or -ETIMEDOUT. */
LULL_INLINE int lull_wait_idle(struct lull_wait *wait)
{
    bool is_due = LULL_UNLIKELY(wait->has_entered) && wait->polls_left == 0;
    enum lull_step step = is_due ? LULL_STEP_SLEEP : lull_wait_step(wait);
    if (step == LULL_STEP_SLEEP) {
        lull_wait_enter_or_sleep(wait);
    }
    return step == LULL_STEP_TIMEOUT ? lull_fail_timeout() : 0;
}

/* Whether the wait has stopped spinning and yielding, and now sleeps between its polls. */
static inline bool lull_wait_is_sleeping(const struct lull_wait *wait)
{
    return wait->stage == LULL_STAGE_SLEEPING;
}

/* Whether a notification ended the wait's last sleep. */
static inline bool lull_wait_was_notified(const struct lull_wait *wait)
{
    return lull_wait_is_sleeping(wait) && wait->sleep.was_notified;
}

/* Runs a wait that has begun until it ends. Returns 0 once ready() is true, or -ETIMEDOUT. */
LULL_INLINE int lull_wait_loop(struct lull_wait *wait, lull_ready_fn ready, void *arg)
{
    while (!ready(arg)) {
        if (lull_wait_idle(wait) < 0) {
            return -ETIMEDOUT;
        }
    }
    lull_wait_end(wait);
    return 0;
}

LULL_INLINE int lull_wait_until(lull_ready_fn ready, void *arg, struct lull_wait_options options)
{
    struct lull_wait wait;
    lull_wait_begin(&wait, options);
    return lull_wait_loop(&wait, ready, arg);
}

/* lull_wait_until() with default options. `eventcount` is NULL if no thread notifies. */
int lull_wait_on(struct lull_eventcount *eventcount, lull_ready_fn ready, void *arg,
                 uint64_t deadline);

/*
 * Spins or yields until ready() is true or sleeping would be cheaper. It is for a caller that has
 * its own way to sleep.
 */
void lull_wait_without_sleep(lull_ready_fn ready, void *arg, struct lull_wait_options options);

/* Sleeps once, for a caller that has entered the eventcount itself. */
void lull_wait_sleep_on(struct lull_wait *wait, struct lull_eventcount *eventcount, uint32_t ticket,
                        uint64_t until);

/*
 * Sleeps until the flag is set or the deadline has passed. It is for a thread that must leave the
 * CPU to others, so it never spins, even with LULL_WAIT=spin. It provides no memory ordering.
 */
void lull_park(struct lull_eventcount *eventcount, const atomic_bool *flag, uint64_t deadline);

#endif
