/*
 * Why a request does not deadlock with another runtime that suspends the same threads.
 *
 * The world's signal may interrupt that runtime's collector after it has suspended some threads.
 * A suspended mutator does not take the world's signal, and a suspended requester does nothing at
 * all. The request is then stalled: it needs threads that only the interrupted one can release.
 *
 * So an interrupted thread wakes from time to time. If the request is stalled, the thread revokes
 * its acknowledgement (see synchronize.h), and declines the world's signal until the stall is over.
 * Three more rules cover a suspend signal that is still on its way:
 *
 * - A requester takes its pending signals before it completes a request that has interrupted a
 *   thread. So that thread cannot have it suspended once it is too late to revoke.
 * - A requester that gives up blocks its signals until it has released the threads.
 * - An interrupted thread also wakes after the request has completed, at growing intervals, in
 *   case it has suspended the chain waker of the resume.
 *
 * A wrong verdict only delays a request. Everything here is async-signal-safe and preserves errno.
 */
#ifndef LULL_SAFEPOINT_STALL_H
#define LULL_SAFEPOINT_STALL_H

#include "safepoint/state.h"

/* Longer than most stops, so that an interrupted thread seldom wakes before the resume. */
#define LULL_STALL_CHECK_NS (20 * LULL_MS)

/*
 * Whether the request in progress waits for a thread that sleeps although it ought to run: a
 * mutator that has been signalled or resumed, or a requester that is overdue.
 */
bool lull_request_is_stalled(lull_world *world);

/* Whether the thread has revoked its acknowledgement of a request that is still stalled. */
bool lull_mutator_must_run(lull_mutator *self);

#endif
