/*
 * Pauses in which a waiter deliberately does not poll. If threads do little between their accesses
 * to a lock or a queue, moving its cache lines to another CPU costs more than that CPU contributes.
 * They then get most done by taking turns, each keeping the lines for many operations in a row.
 *
 * A lock's contender backs off if it has found the lock held several times in quick succession, or
 * if the owner has released the lock and taken it again. It spins if nothing else wants its CPU.
 * Otherwise it sleeps, without asking for a wake, which would cost the owner a system call.
 *
 * A condition variable's waiter that was signalled quickly pauses so that a batch can accumulate.
 * It keeps doing so only while more signals arrive during those pauses.
 */
#ifndef LULL_WAIT_CONTENTION_H
#define LULL_WAIT_CONTENTION_H

#include "wait/wait.h"

/* Call it before the first step of a wait for a lock. It may take steps, and back off. */
void lull_contention_begin(struct lull_wait *wait);

/* Backs off once. The wait must have observed, and the next step notices a passed deadline. */
void lull_contention_back_off(struct lull_wait *wait);

/*
 * Call it when the thread waits for a signal, or signals a waiter. One thread then depends on the
 * other's progress, so they cannot take long turns.
 */
void lull_contention_reset(void);

/* Whether a wait that has been signalled should pause. Call it once, before lull_wait_end(). */
bool lull_batch_is_likely(const struct lull_wait *wait);

void lull_batch_pause(void);

/* Records whether another signal arrived during the pause. */
void lull_batch_report(const struct lull_wait *wait, bool has_grown);

#endif
