/*
 * Waiting for a condition: lull spins, yields or sleeps, whichever is cheapest at the moment.
 *
 * A deadline is a time on lull_now()'s scale, or LULL_FOREVER. A deadline of 0 tries once and never
 * yields or sleeps. Inside an engine's callback, or a signal handler that has interrupted one, a
 * wait with any other deadline returns -EDEADLK.
 *
 * Any thread or callback may call everything here. All but lull_event_init() are async-signal-safe,
 * allocate nothing and keep errno.
 */
#ifndef LULL_WAIT_H
#define LULL_WAIT_H

#include <lull/clock.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Whether a wait is over. It runs on the waiting thread, any number of times, with none of lull's
 * locks held, and is not called again once it has returned true, so it may take what it finds. It
 * reads what other threads write with acquire loads or under a lock. A wait with NULL in its
 * place returns -EINVAL.
 */
typedef bool (*lull_ready_fn)(void *arg);

/* Where waiters sleep and notifiers find them. It holds no condition and needs no destroy. */
typedef struct lull_event {
    uint64_t private_words[16];
} __attribute__((aligned(64))) lull_event;

/* The event lies in memory that several processes map, at any address in each. */
#define LULL_SHARED 1U

/* Returns -EINVAL for an unknown flag, a misaligned event or a bad LULL_* variable. */
LULL_API int lull_event_init(lull_event *event, unsigned flags);

/*
 * Makes every waiter check its condition again. Call it after making a condition true. It makes
 * no system call when nobody sleeps. The event must outlive the call, even if a waiter has already
 * seen the condition and returned.
 */
LULL_API void lull_event_notify(lull_event *event);

/* As lull_event_notify(), but wakes one sleeper: for when any of the waiters will do. */
LULL_API void lull_event_notify_one(lull_event *event);

/*
 * Returns 0 once ready(arg) is true, or -ETIMEDOUT if it is still false after the deadline. Signals
 * do not end the wait. Returns -EINVAL for an event that was not initialised.
 */
LULL_API int lull_event_wait(lull_event *event, lull_ready_fn ready, void *arg, uint64_t deadline);

/*
 * As lull_event_wait(), for a condition that nobody notifies. It sleeps between polls, so it may be
 * late by a tenth of the time waited (10 ms at most) plus the kernel's shortest sleep.
 */
LULL_API int lull_poll_until(lull_ready_fn ready, void *arg, uint64_t deadline);

/*
 * A wait whose loop the caller owns, because it serves requests meanwhile or is a macro:
 *
 *     lull_waiter waiter;
 *     lull_waiter_begin(&waiter, &event, deadline);
 *     while (!done) {
 *         if (poll()) lull_waiter_progress(&waiter);
 *         else if (lull_waiter_idle(&waiter) < 0) break;
 *     }
 *     lull_waiter_end(&waiter);
 *
 * It usually lies on the stack. One thread uses it at a time; a fiber may carry it to another.
 */
typedef struct lull_waiter {
    uint64_t private_words[40];
} lull_waiter;

/*
 * Starts a wait. Whoever gives the loop work, or makes its condition true, notifies `event`
 * afterwards, and no such wake-up is lost. The event must last until lull_waiter_end(). If it is
 * NULL, nobody notifies, and the loop may be as late as lull_poll_until().
 */
LULL_API void lull_waiter_begin(lull_waiter *waiter, lull_event *event, uint64_t deadline);

/*
 * Call it when a poll has found nothing. It spins, yields or sleeps once, and returns 0; then check
 * everything that the loop waits for before calling it again. Returns -ETIMEDOUT once such a check
 * has been made after the deadline, and -EINVAL for an event that was not initialised.
 */
LULL_API int lull_waiter_idle(lull_waiter *waiter);

/*
 * Call it when a poll has done some work and the wait goes on. More is likely to follow, so the
 * waiter starts again with spinning. Only lull_waiter_idle() checks the deadline.
 */
LULL_API void lull_waiter_progress(lull_waiter *waiter);

/* Ends the wait, however the loop was left. Until then, notifying the event may be slower. */
LULL_API void lull_waiter_end(lull_waiter *waiter);

/* Returns at the deadline and never before, whatever signals come. It sleeps in callbacks too. */
LULL_API void lull_sleep_until(uint64_t deadline);

/*
 * Tells the calling thread's next wait that whoever will end it last ran on `cpu`, as
 * sched_getcpu() numbers them; -1 withdraws that. It is optional, and only changes the speed.
 * Events, barriers and jobs find this out for themselves.
 */
LULL_API void lull_wait_hint(int cpu);

#ifdef __cplusplus
}
#endif
#endif
