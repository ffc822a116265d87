/*
 * CPU occupancy: who else wants a waiting thread's CPU.
 *
 * Threads that wait in lull are called participants here. Each stamps its CPU's row with its id and
 * the time, the heartbeat, while it spins and around each yield. That gives three facts:
 *
 * - A participant that finds another's id where it left its own shares the CPU with that one.
 * - A participant may mark the heartbeat when its wait ends. The time until the next stamp is then
 *   known to be its work.
 * - Any other gap, while a participant was runnable, means that foreign load had the CPU. Or
 *   else a participant was preempted in its work and has resumed it, so the row counts those too.
 *
 * A process has one table, which is its own unless it is given one that other processes share.
 * Nothing in it has to be undone, so a process may die at any moment. It steers only the speed of
 * waits, so it may be wrong for a while, and needs no ordering. Async-signal-safe.
 */
#ifndef LULL_WAIT_OCCUPANCY_H
#define LULL_WAIT_OCCUPANCY_H

#include "sys/cpu.h"
#include "wait/foreign_load.h"

enum {
    /* CPUs whose numbers differ by this many share a row. */
    LULL_OCCUPANCY_CPUS = 1024
};

/* Only threads on one CPU write a row, so its line stays there. */
struct lull_occupancy_row {
    LULL_OWN_LINE _Atomic uint64_t heartbeat; /* bit 0 marks the start of work */
    _Atomic uint64_t gaps_ns;                 /* the sum of all other gaps between heartbeats */
    _Atomic uint32_t participant;
    _Atomic uint32_t workers;       /* participants that are between two waits */
    _Atomic uint64_t workers_since; /* when that count last left 0, or was given up */
    _Atomic uint64_t work_credit_until;
    struct lull_foreign_load foreign_load;
};

_Static_assert(sizeof(struct lull_occupancy_row) == LULL_LINE_BYTES, "a row is one line");

/* All zeroes is its first state. */
struct lull_occupancy {
    struct lull_occupancy_row rows[LULL_OCCUPANCY_CPUS];
};

/* A thread's own side of it. All zeroes is its first state. */
struct lull_participant {
    struct lull_occupancy_row *row; /* that it last stamped, or NULL */
    uint64_t runnable_since;        /* its last stamp, or 0 if it may have blocked since then */
    uint64_t known_gaps_ns;         /* the row's sum at its last stamp */
    uint64_t shared_until;
    uint64_t counted_since; /* the `workers_since` of the count that includes it, or 0 */
    uint64_t preemptions;   /* when it last asked the kernel */
    uint32_t id;
    bool needs_proof; /* it reports no gap that a worker may have caused */
};

/* Makes the process use `table`, which must stay mapped, from now on. */
void lull_occupancy_share(struct lull_occupancy *table);

struct lull_occupancy_row *lull_occupancy_row(int cpu);

/* Stamps the row. */
void lull_participant_stamp(struct lull_participant *self, struct lull_occupancy_row *row,
                            uint64_t now);

/* The same, after a yield that began at the last stamp. */
void lull_participant_yielded(struct lull_participant *self, struct lull_occupancy_row *row,
                              uint64_t now);

/* It stops spinning and yielding at `now`, to do work that the other participants depend on. */
void lull_participant_work(struct lull_participant *self, uint64_t now);

/* It goes to sleep, or may have blocked since its last stamp, so the CPU may be idle. */
static inline void lull_participant_block(struct lull_participant *self)
{
    self->runnable_since = 0;
}

/* Whether the thread has lost its CPU, other than by sleeping, since it was last asked. */
bool lull_participant_was_preempted(struct lull_participant *self);

static inline bool lull_participant_shares_cpu(const struct lull_participant *self, uint64_t now)
{
    return now < self->shared_until;
}

/* Whether its last stamp is still the row's last. It reads no clock. */
static inline bool lull_participant_has_kept(const struct lull_participant *self,
                                             const struct lull_occupancy_row *row)
{
    return self->row == row && row != NULL && LULL_GET(&row->participant) == self->id;
}

/* Whether long stretches of work have lately taken much of the CPU's time. */
bool lull_occupancy_is_computing(const struct lull_occupancy_row *row, uint64_t now);

#endif
