/*
 * What waits tell the event log while it is on: those that were long, changes of regime, and the
 * CPU time that they use. Async-signal-safe.
 */
#ifndef LULL_WAIT_NOTES_H
#define LULL_WAIT_NOTES_H

#include "wait/waiter.h"

/* At a wait's first step. */
void lull_note_start(struct lull_waiter *waiter);

/* A slice of spinning, or the eager stage, has run out. */
void lull_note_slice(uint64_t elapsed_ns);
void lull_note_eager_end(const struct lull_waiter *waiter);

/* After each decision. */
void lull_note_action(struct lull_waiter *waiter);

/* After a yield or a sleep. */
void lull_note_return(struct lull_waiter *waiter, uint64_t elapsed_ns);

#endif
