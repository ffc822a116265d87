/*
 * The queues in which stopped threads sleep, and why a resume wakes them all although the requester
 * wakes at most one.
 *
 * A requester that woke every thread would lose its CPU to them for many time slices. So it only
 * marks the queues that have sleeping threads, and makes sure that there is one chain waker: either
 * a spinning thread, which will check the marks, or a sleeping one that it wakes. Every blocked
 * thread wakes the marked queues before it sleeps, after it sleeps, and before it leaves. Each
 * queue is an eventcount, and wait/eventcount.h explains why it loses no wake-up.
 *
 * Threads that sleep later use higher queues, and the highest queue is woken first. Linux places a
 * woken thread in the run queue by the lag that it had when it slept, relative to the threads
 * already there. Waking in reverse order therefore restores the run queue as it was, while waking
 * in the same order makes some threads wait for several rounds of time slices. Threads of low
 * priority use the lowest queue, and one of them is the chain waker only if no other thread sleeps.
 *
 * Everything here is async-signal-safe.
 */
#ifndef LULL_SAFEPOINT_WAIT_QUEUE_H
#define LULL_SAFEPOINT_WAIT_QUEUE_H

#include "safepoint/state.h"

/* Returns the index of the queue in which the calling thread should sleep. */
unsigned lull_wait_queue_choose(lull_mutator *self);

/*
 * Marks the queues that have sleeping threads, and returns a bit for each. Call it after the
 * seq_cst changes that may end those threads' waits.
 */
uint64_t lull_wait_queues_mark(lull_world *world);

/* Wakes one thread in those queues, which becomes the chain waker. */
void lull_wait_queues_wake_one(lull_world *world, uint64_t queues);

/* Wakes every thread in the marked queues, and clears the marks. */
void lull_wait_queues_wake_marked(lull_world *world);

#endif
