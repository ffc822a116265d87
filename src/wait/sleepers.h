/*
 * The threads asleep on one futex word, and why none of them misses a wake-up.
 *
 *     sleeper                          waker
 *     enter (count, flag; a fence)     make the condition true
 *     look at the condition            a fence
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
 * Checked by tests/models/spin/sleepers.inc and event.pml, and tests/models/relacy/event.c.
 */
#ifndef LULL_WAIT_SLEEPERS_H
#define LULL_WAIT_SLEEPERS_H

#include "wait/waiter.h"
#include "wait/wake_cost.h"

struct lull_sleepers {
    _Atomic uint32_t word; /* the two bits below, and above them a count of wakes */
    _Atomic uint32_t count;
    struct lull_wake_note note;
    bool shared; /* between processes */
};

#define LULL_SLEEPERS_FLAG 1U
#define LULL_SLEEPERS_WAKING 2U
#define LULL_SLEEPERS_WAKE 4U

/* Returns the ticket to sleep with. Look at the condition once more, then leave in any case. */
uint32_t lull_sleepers_enter(struct lull_sleepers *sleepers);

void lull_sleepers_sleep(struct lull_sleepers *sleepers, uint32_t ticket,
                         struct lull_waiter *waiter, uint64_t until);

void lull_sleepers_leave(struct lull_sleepers *sleepers);

/*
 * Sleeps until the flag is set or the deadline has passed, for a thread whose purpose is to leave
 * the CPU to others: it never spins, whatever LULL_WAIT says. It orders nothing.
 */
void lull_sleepers_park(struct lull_sleepers *sleepers, const atomic_bool *flag, uint64_t deadline);

/* A fence or a seq_cst read-modify-write comes between changing the condition and this. */
static inline bool lull_sleepers_any(struct lull_sleepers *sleepers)
{
    return atomic_load(&sleepers->count) != 0 &&
           (atomic_load(&sleepers->word) & (LULL_SLEEPERS_FLAG | LULL_SLEEPERS_WAKING)) != 0;
}

void lull_sleepers_wake_all(struct lull_sleepers *sleepers);

/* Returns whether it found a thread in the kernel to wake. */
bool lull_sleepers_wake_one(struct lull_sleepers *sleepers);

/* Waits for the condition, parking here, or napping if `sleepers` is NULL. 0 or -ETIMEDOUT. */
LULL_INLINE int lull_sleepers_wait(struct lull_sleepers *sleepers, struct lull_waiter *waiter,
                                   lull_ready_fn ready, void *arg)
{
    bool done = ready(arg);
    while (!done) {
        enum lull_step step = lull_waiter_step(waiter);
        if (step == LULL_STEP_TIMEOUT) {
            return lull_waiter_timeout();
        }
        if (step == LULL_STEP_PARK && sleepers == NULL) {
            _Atomic uint32_t unchanging = 0;
            lull_waiter_sleep(waiter, &unchanging, 0, false, lull_waiter_nap_end(waiter));
        } else if (step == LULL_STEP_PARK) {
            uint32_t ticket = lull_sleepers_enter(sleepers);
            done = ready(arg);
            if (!done) {
                lull_sleepers_sleep(sleepers, ticket, waiter, waiter->deadline);
            }
            lull_sleepers_leave(sleepers);
        }
        done = done || ready(arg);
    }
    lull_waiter_succeed(waiter);
    return 0;
}

#endif
