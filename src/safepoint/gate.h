/*
 * Where stopped threads wait, and why a resume wakes them all though it wakes at most one.
 *
 * A requester that woke every sleeper would lose its CPU to them for many time slices. So it only
 * marks the gates that have sleepers as owed a wake-up, and makes sure of one herald: a thread that
 * is awake and will look at the marks, or else one that it wakes. Every waiter pays what is owed
 * before it sleeps and after, and before it leaves. wait/sleepers.h covers each gate.
 *
 * There is a gate for each CPU, up to a point, so that the herald can be chosen on another CPU than
 * the requester's, and those that it wakes share the waking. Threads of low priority have their
 * own, and are heralds only for each other.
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

/* A CPU's place in `contested_cpus`. */
static inline size_t lull_cpu_set_word(int cpu)
{
    return (unsigned)cpu / 64 % LULL_CPU_SET_WORDS;
}

static inline uint64_t lull_cpu_set_bit(int cpu)
{
    return UINT64_C(1) << ((unsigned)cpu % 64);
}

#endif
