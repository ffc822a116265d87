/*
 * Where stopped threads wait, and why a resume wakes them all though it wakes at most one.
 *
 * A requester that woke every sleeper would lose its CPU to them for many time slices. So it only
 * marks the gates that have sleepers as owed a wake-up, and makes sure of one herald: a thread that
 * is awake and will look at the marks, or else one that it wakes. Every waiter pays what is owed
 * before it sleeps and after, and before it leaves. wait/eventcount.h covers each gate.
 *
 * Threads take rising gates in the order in which they sleep, and are woken from the top. Linux
 * places a woken thread by the lag that it slept with, against those already queued. Last to first,
 * that rebuilds the queue as it was; first to last, some wait for several rounds of time slices.
 * Threads of low priority have the lowest gate, and are heralds only for each other.
 */
#ifndef LULL_SAFEPOINT_GATE_H
#define LULL_SAFEPOINT_GATE_H

#include "safepoint/world.h"

/* Returns once is_over(self), which is not called again. Async-signal-safe; errno is kept. */
void lull_gate_wait(lull_mutator *self, bool (*is_over)(lull_mutator *self), bool may_spin);

/* Marks the gates, after seq_cst changes that may end their sleepers' waits. Returns the marks. */
uint64_t lull_gates_owe(lull_world *world);

/* Finds a herald among the sleepers at those gates. */
void lull_gates_send_herald(lull_world *world, uint64_t gates);

#endif
