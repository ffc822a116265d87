/*
 * An eventcount: threads sleep on one futex word until a condition holds, and none of them misses a
 * wake-up.
 *
 *     sleeper                                waker
 *     increment `count`, set ARMED           make the condition true
 *     full fence                             full fence
 *     check the condition                    if `count` and ARMED are set:
 *     sleep while the word is unchanged          change the word, and wake
 *
 * The two fences ensure that the sleeper sees the condition, or the waker sees the sleeper. In the
 * second case the word changes after the sleeper has read it, so the sleep ends or never starts.
 *
 * `count` saves the waker a system call once all sleepers have left. Clearing ARMED saves later
 * wakers one while the woken threads have yet to leave, or have died. Either may safely stay set
 * for too long. A waker may itself be stopped or killed between clearing ARMED and its system call.
 * So it sets WAKING until it has made the call, and other wakers treat that bit like ARMED.
 *
 * wait/idle.h does the sleeping. Checked by tests/models/spin/eventcount.inc and event.pml, and by
 * tests/models/relacy/event.c.
 */
#ifndef LULL_WAIT_EVENTCOUNT_H
#define LULL_WAIT_EVENTCOUNT_H

#include "sys/cpu.h"
#include "wait/wake_cost.h"

struct lull_eventcount {
    _Atomic uint32_t word;  /* the ARMED and WAKING bits, and above them a count of wakes */
    _Atomic uint32_t count; /* threads that have entered and not left */
    struct lull_last_wake last_wake;
    bool shared; /* it is in memory that processes share */
};

#define LULL_EVENTCOUNT_ARMED 1U
#define LULL_EVENTCOUNT_WAKING 2U
#define LULL_EVENTCOUNT_INCREMENT 4U

/*
 * Registers the caller as a sleeper, and returns the ticket: the value of the word to sleep on. The
 * caller must then check its condition again, and must leave whether or not it sleeps.
 */
uint32_t lull_eventcount_enter(struct lull_eventcount *eventcount);

static inline void lull_eventcount_leave(struct lull_eventcount *eventcount)
{
    /* It is seq_cst so that a waker that misses the thread here finds it where it waits next. */
    atomic_fetch_sub(&eventcount->count, 1);
}

/*
 * The caller needs a full fence or a seq_cst read-modify-write between making the condition true
 * and this call.
 */
static inline bool lull_eventcount_has_sleepers(struct lull_eventcount *eventcount)
{
    return atomic_load(&eventcount->count) != 0 &&
           (atomic_load(&eventcount->word) & (LULL_EVENTCOUNT_ARMED | LULL_EVENTCOUNT_WAKING)) != 0;
}

void lull_eventcount_wake_all(struct lull_eventcount *eventcount);

/* Wakes all sleepers, if there are any. It needs the same fence as the check above. */
static inline void lull_eventcount_notify(struct lull_eventcount *eventcount)
{
    if (LULL_UNLIKELY(lull_eventcount_has_sleepers(eventcount))) {
        lull_eventcount_wake_all(eventcount);
    }
}

/* Returns whether a thread was asleep in the kernel, and so was woken. */
bool lull_eventcount_wake_one(struct lull_eventcount *eventcount);

#endif
