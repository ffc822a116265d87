/*
 * Brings mutators to a stop: arms them, claims those in native regions, signals those that do not
 * poll, and waits for the acknowledgements.
 *
 * `pending_acks` is never reset. A thread that arms words adds their number afterwards, and a
 * thread that clears ARMED subtracts afterwards. So once every arming thread has made its addition,
 * the count is at least the number of words that are ARMED.
 *
 * A requester of low priority can lose its CPU to the threads that it has not yet stopped, while
 * the stopped ones wait. So the first thread to sleep becomes the helper, which arms, claims and
 * signals every few milliseconds just as the requester would. Each step is a compare-and-swap, so
 * it is safe for both to try it. The requester disables the helper before it trusts `pending_acks`
 * or gives up, so the helper never acts after the stop has completed or timed out.
 *
 * A thread revokes its acknowledgement by arming itself again. It does so in the helper's place,
 * with `helper_state` RUNNING, so it too never acts after the request has completed or timed out.
 */
#ifndef LULL_SAFEPOINT_SYNCHRONIZE_H
#define LULL_SAFEPOINT_SYNCHRONIZE_H

#include "safepoint/state.h"

#include <signal.h>

/* Why a request has to be withdrawn; see compose.h. It is all zeroes before the first attempt. */
struct lull_conflict {
    lull_mutator *mutator; /* it is ARMED, and another world holds its thread */
    unsigned holds;        /* its `holds` at that time */
    unsigned count;        /* the request's conflicts so far */
};

/*
 * Stops `only`, or every mutator but the requester if `only` is NULL. Returns 0, -ETIMEDOUT, or
 * -EAGAIN after updating `conflict`, and sets no error message. The caller holds the request lock
 * and has set `requested_at`.
 *
 * If it fails in a world that has a signal, it returns with the caller's signals blocked, and
 * stores the previous mask in `mask`. stall.h gives the reason.
 */
int lull_synchronize(lull_world *world, lull_mutator *only, uint64_t deadline,
                     struct lull_conflict *conflict, sigset_t *mask);

/* The functions below are for mutators, and are async-signal-safe. */

/* Counts the acknowledgement of a thread that has cleared its own ARMED bit. */
void lull_synchronize_acknowledge(lull_mutator *self);

/* Changes the thread's STOPPED back to ARMED, if the request still allows. Returns whether it did.
 */
bool lull_synchronize_revoke(lull_mutator *self);

/*
 * Makes a thread that is about to sleep the helper, if one is needed. Returns the time at which it
 * should wake and call lull_helper_run(), or LULL_FOREVER if it is not the helper.
 */
uint64_t lull_helper_volunteer(lull_mutator *self, uint64_t now);

/* Arms, claims and signals once, if a stop is in progress and has not disabled the helper. */
void lull_helper_run(lull_mutator *self);

#endif
