/*
 * An eventcount: the threads asleep on one futex word, and why none of them misses a wake-up.
 *
 *     sleeper                          waker
 *     enter (count, flag; a fence)     make the condition true
 *     check the condition              a fence
 *     sleep while the word is same     if count and flag are set: change the word, and wake
 *
 * The two fences mean that the sleeper sees the condition or the waker sees the sleeper. In the
 * second case the word changes after the sleeper read it, so the sleep ends or never starts.
 *
 * The count keeps a waker from a system call once the sleepers have left. The flag keeps it from a
 * second one while they are on their way out, or dead. Either may safely be set for too long.
 * A waker may itself be stopped or killed before its system call, so until it has made the call a
 * second bit stands in for the flag, and no other waker relies on it.
 *
 * wait/idle.h does the sleeping. Checked by tests/models/spin/eventcount.inc and event.pml, and
 * tests/models/relacy/event.c.
 */
#ifndef LULL_WAIT_EVENTCOUNT_H
#define LULL_WAIT_EVENTCOUNT_H

#include "wait/wake_cost.h"

#include <stdbool.h>

struct lull_eventcount {
    _Atomic uint32_t word; /* the two bits below, and above them a count of wakes */
    _Atomic uint32_t count;
    struct lull_last_wake last_wake;
    bool shared; /* between processes */
};

#define LULL_EVENTCOUNT_FLAG 1U
#define LULL_EVENTCOUNT_WAKING 2U
#define LULL_EVENTCOUNT_WAKE 4U

/* Returns the ticket to sleep with. Check the condition once more, then leave in any case. */
uint32_t lull_eventcount_enter(struct lull_eventcount *eventcount);

static inline void lull_eventcount_leave(struct lull_eventcount *eventcount)
{
    /* Seq_cst, so that a waker who misses the thread here finds it where it went next. */
    atomic_fetch_sub(&eventcount->count, 1);
}

/* A fence or a seq_cst read-modify-write comes between changing the condition and this. */
static inline bool lull_eventcount_has_sleepers(struct lull_eventcount *eventcount)
{
    return atomic_load(&eventcount->count) != 0 &&
           (atomic_load(&eventcount->word) & (LULL_EVENTCOUNT_FLAG | LULL_EVENTCOUNT_WAKING)) != 0;
}

void lull_eventcount_wake_all(struct lull_eventcount *eventcount);

/* Returns whether it found a thread in the kernel to wake. */
bool lull_eventcount_wake_one(struct lull_eventcount *eventcount);

#endif
