/*
 * Bringing mutators to a stop: asking, claiming, signalling and waiting.
 *
 * `missing` is never reset. Asks are added after they are made and answers subtracted after theirs,
 * so once every asker has added its own, it is at least the number of words that are ASKED.
 *
 * A requester of low priority can lose its CPU to the threads that it has not yet stopped, while
 * the rest wait. So the first thread to sleep becomes its deputy, and every few milliseconds does
 * all that the requester would. Each step is a compare-and-swap, which may be tried twice. The
 * requester closes `help` before it believes `missing` or gives up, so no deputy outlasts a stop.
 */
#ifndef LULL_SAFEPOINT_GATHER_H
#define LULL_SAFEPOINT_GATHER_H

#include "safepoint/world.h"

/*
 * Asks `only`, or if that is NULL every mutator but the requester, and waits for the answers.
 * Returns false if the deadline passes first. The caller has the turn, and has set `asked_at`.
 */
bool lull_gather(lull_world *world, lull_mutator *only, uint64_t deadline);

/* Counts the answer of a thread that has cleared its own ASKED. Async-signal-safe, as are these: */
void lull_gather_answer(lull_mutator *self);

/* When a thread that is about to sleep should wake up to help, or LULL_FOREVER. */
uint64_t lull_gather_enlist(lull_mutator *self, uint64_t now);

void lull_gather_help(lull_world *world);

#endif
