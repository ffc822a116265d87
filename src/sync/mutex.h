/*
 * The mutex. Its state is one 32-bit word, and waiters queue only in the kernel. There is no inner
 * lock that a suspended thread could hold. An unlock is one compare-and-swap, after which it uses
 * only the mutex's address, as the word wait allows.
 *
 * Sleeping. A waiter sets SLEEPERS and sleeps on the state. An unlock clears the bit and wakes one
 * thread. Others may still be asleep, so a thread that has slept sets the bit again, whether it
 * then locks, sleeps or gives up. Until it does, unlocks make no system call. The bit may safely be
 * set when nobody sleeps.
 *
 * Fairness. A thread that has waited long writes a reservation into the locked state. That is the
 * time at which it began to wait, and it replaces any younger one. An unlock keeps the reservation,
 * and only a waiter at least that old may then lock. The kernel wakes sleepers in turn, so each
 * gets to reserve, and nobody overtakes the oldest waiter once it has. The thread with the
 * reservation must not queue behind the other sleepers, so it sleeps on a hand-off counter in a
 * static table. Whoever unlocks with a reservation standing, or withdraws one, increments that
 * counter and wakes all its sleepers, which include threads whose reservations were replaced.
 *
 * Suspended waiters. A signal handler or a safepoint may stop a waiter indefinitely, and fork()
 * makes it vanish. So a reservation lapses if the mutex lies unused for a grace period, which
 * doubles each time that may have happened to one wait, so that a slow thread still succeeds. And
 * sleeps have a long timeout, in case the thread that was woken never sets SLEEPERS again. The
 * protocol needs neither while all waiters run.
 *
 * Checked by tests/models/spin/mutex.pml and tests/models/relacy/mutex.c.
 */
#ifndef LULL_SYNC_MUTEX_H
#define LULL_SYNC_MUTEX_H

#include "sys/cpu.h"

#include <lull/mutex.h>

/* The bits of the state. The last two fields are the reservation, and are 0 if there is none. */
#define LULL_MUTEX_LOCKED 0x1U
#define LULL_MUTEX_SLEEPERS 0x2U
#define LULL_MUTEX_ATTEMPTS 0x3cU    /* 1 plus how often its grace period has doubled */
#define LULL_MUTEX_START 0xffffffc0U /* when it began to wait */

struct lull_mutex_layout {
    _Atomic uint32_t state;
    /*
     * The owner's tag (see wait/owner.h). While the mutex is unlocked and reserved, it is the time
     * of the unlock instead. It affects only when waiters spin, and when a reservation lapses.
     */
    _Atomic uint32_t owner;
};

_Static_assert(sizeof(struct lull_mutex_layout) == sizeof(lull_mutex),
               "the public type holds the private one");

static inline bool lull_mutex_is_locked(const lull_mutex *mutex)
{
    return (LULL_GET(&((const struct lull_mutex_layout *)mutex)->state) & LULL_MUTEX_LOCKED) != 0;
}

#endif
