/*
 * Waiting for a condition. A wait spins, yields or sleeps, whichever is cheapest at the moment.
 *
 * A deadline is a time on the scale of lull_now(), or LULL_FOREVER. With a deadline of 0, a wait
 * checks its condition once and never yields or sleeps. Inside an engine's callback, or a signal
 * handler that has interrupted one, a wait with any other deadline also checks once: it succeeds if
 * its condition holds, and otherwise returns -EDEADLK.
 *
 * Any thread or callback may call every function here. Except for lull_event_init(), they are
 * async-signal-safe, allocate nothing and preserve errno.
 */
#ifndef LULL_WAIT_H
#define LULL_WAIT_H

#include <lull/clock.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Returns whether a wait is over. It runs on the waiting thread any number of times, with none of
 * lull's locks held. It is not called again once it has returned true, so it may consume what it
 * finds. It must use acquire loads or a lock to read what other threads write. A wait that is given
 * NULL for this function returns -EINVAL.
 */
typedef bool (*lull_ready_fn)(void *arg);

/*
 * An event is what waiting threads sleep on, so that a notifier can wake them. It does not hold the
 * condition itself, and it does not need to be destroyed. An event that is all zero is ready for
 * use by the threads of one process. It may lie wherever malloc() puts it; one that is notified
 * very often is faster with cache lines of its own.
 */
typedef struct lull_event {
    uint64_t private_words[16];
} __attribute__((aligned(8))) lull_event;

/* This flag is for an event in memory that several processes map, each at any address. */
#define LULL_SHARED 1U

/*
 * Initialises an event, which only a shared event needs. `flags` is 0 or LULL_SHARED. Returns
 * -EINVAL for an unknown flag, or an address that is NULL or not a multiple of 8. It also fails if
 * LULL_WAIT is invalid or LULL_TRACE cannot be obeyed, but the event is then usable all the same.
 * No other setting concerns it.
 */
LULL_API int lull_event_init(lull_event *event, unsigned flags);

/*
 * Makes every thread that waits on the event check its condition again. Call it after making a
 * condition true. It makes no system call if no thread is asleep. The event must stay valid until
 * the call returns, even if a waiter has already seen the condition and returned.
 */
LULL_API void lull_event_notify(lull_event *event);

/*
 * Notifies the event like lull_event_notify(), but wakes only one sleeping thread. Use it when any
 * one of the waiters can act on the change.
 */
LULL_API void lull_event_notify_one(lull_event *event);

/*
 * Waits on an event until ready(arg) is true, and returns 0. Returns -ETIMEDOUT if the condition is
 * still false after the deadline, and -EINVAL if the event is neither zeroed nor initialised.
 * Signals do not end the wait.
 */
LULL_API int lull_event_wait(lull_event *event, lull_ready_fn ready, void *arg, uint64_t deadline);

/*
 * Waits like lull_event_wait() for a condition that no thread notifies. It sleeps between polls, so
 * it may return late by a tenth of the time that it has waited (10 ms at most), plus the kernel's
 * shortest sleep.
 */
LULL_API int lull_poll_until(lull_ready_fn ready, void *arg, uint64_t deadline);

/*
 * A waiter holds the state of a wait whose loop the caller writes. Use one if the loop serves
 * requests while it waits, or if the wait is a macro:
 *
 *     lull_waiter waiter;
 *     lull_waiter_begin(&waiter, &event, deadline);
 *     while (!done) {
 *         if (poll()) lull_waiter_progress(&waiter);
 *         else if (lull_waiter_idle(&waiter) < 0) break;
 *     }
 *     lull_waiter_end(&waiter);
 *
 * A waiter is usually on the stack. Only one thread may use it at a time, but a fiber may carry it
 * from one thread to another.
 */
typedef struct lull_waiter {
    uint64_t private_words[40];
} lull_waiter;

/*
 * Starts a wait. A thread that gives the loop work, or makes its condition true, must notify
 * `event` afterwards, and no such wake-up is lost. The event must stay valid until
 * lull_waiter_end(). Pass NULL for `event` if no thread notifies; the loop may then be as late as
 * lull_poll_until().
 */
LULL_API void lull_waiter_begin(lull_waiter *waiter, lull_event *event, uint64_t deadline);

/*
 * Spins, yields or sleeps once, and returns 0. Call it when a poll has found nothing, and check
 * everything that the loop waits for before calling it again. Returns -ETIMEDOUT once such a check
 * has been made after the deadline, and -EINVAL if the event is neither zeroed nor initialised.
 */
LULL_API int lull_waiter_idle(lull_waiter *waiter);

/*
 * Reports that a poll has done some work and that the wait continues. More work is likely to
 * follow, so the waiter goes back to spinning. This call does not check the deadline; only
 * lull_waiter_idle() does.
 */
LULL_API void lull_waiter_progress(lull_waiter *waiter);

/*
 * Ends the wait. Call it however the loop was left, because notifying the event may be slower until
 * then.
 */
LULL_API void lull_waiter_end(lull_waiter *waiter);

/*
 * Waits until the word differs from `expected`, like a futex, but spins or yields first if that is
 * cheaper. Returns 0 once it differs, with acquire ordering, or -ETIMEDOUT if it is still equal
 * after the deadline. A change that is undone before the waiter has seen it may go unnoticed.
 * Returns -EINVAL if the address is NULL or not a multiple of 4.
 *
 * The word needs no initialisation other than its value. Waiters and wakers must be threads of one
 * process, and must use the same copy of liblull.
 */
LULL_API int lull_word_wait(const uint32_t *word, uint32_t expected, uint64_t deadline);

/*
 * Wakes all threads that wait for the word. Call it after changing the word with an atomic store or
 * read-modify-write. It makes no system call if no thread is asleep on the word, except in the rare
 * case that threads are asleep on two other words whose addresses have the same hash.
 *
 * It uses only the address and never reads the word, so the word may already have been freed. A
 * word on the waiter's stack is therefore a safe way to wait for a completion, which an event is
 * not.
 */
LULL_API void lull_word_wake(const uint32_t *word);

/*
 * Like lull_word_wake(), but wakes at most one sleeping thread. Use it when all the waiters expect
 * the same value, and any one of them will do.
 */
LULL_API void lull_word_wake_one(const uint32_t *word);

/*
 * Sleeps until the deadline. It never returns earlier, even if signals arrive. Unlike the other
 * waits, it also sleeps inside a callback.
 */
LULL_API void lull_sleep_until(uint64_t deadline);

/*
 * Gives the calling thread's next wait a hint: the thread that will end the wait last ran on `cpu`.
 * CPUs are numbered as by sched_getcpu(), and -1 withdraws the hint. A hint is optional, and
 * affects only speed. Events, barriers and jobs track this themselves.
 */
LULL_API void lull_wait_hint(int cpu);

#ifdef __cplusplus
}
#endif
#endif
