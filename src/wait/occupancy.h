/*
 * CPU occupancy: finds out what else wants a waiting thread's CPU.
 *
 * A thread that waits in lull is called a participant here. While it spins, and around each yield,
 * it stamps its CPU's row with its id and the current time, which is the heartbeat. Three things
 * follow from the stamps:
 *
 * - If a participant finds another id in the row that it stamped last, it shares the CPU with that
 *   participant.
 * - A participant may mark the heartbeat when its wait ends. The time until the next stamp is then
 *   known to be that participant's work.
 * - Any other gap between heartbeats, while a participant was runnable, means that foreign load had
 *   the CPU. The exception is a participant that was preempted in its work and has resumed it, so
 *   the row also counts the participants that are working.
 *
 * A process uses its own table, unless it is given one that it shares with other processes. No
 * entry ever has to be undone, so a process may die at any moment. The table affects only the speed
 * of waits, so it may be wrong for a while and needs no memory ordering. Async-signal-safe.
 */
#ifndef LULL_WAIT_OCCUPANCY_H
#define LULL_WAIT_OCCUPANCY_H

#include "sys/cpu.h"
#include "wait/foreign_load.h"

enum {
    /* CPUs whose numbers differ by this many share a row. */
    LULL_OCCUPANCY_CPUS = 1024
};

/* Only threads on the row's CPU write it, so its cache line stays there. */
struct lull_occupancy_row {
    LULL_OWN_LINE _Atomic uint64_t heartbeat; /* the time of the last stamp; bit 0 marks work */
    _Atomic uint64_t gaps_ns;                 /* the sum of the gaps that were not work */
    _Atomic uint32_t participant;             /* the id in the last stamp */
    _Atomic uint32_t working;                 /* participants that are between two waits */
    _Atomic uint64_t working_since;           /* when `working` last rose from 0, or was reset */
    _Atomic uint64_t work_credit_until;       /* see lull_occupancy_is_computing() */
    struct lull_foreign_load foreign_load;
};

_Static_assert(sizeof(struct lull_occupancy_row) == LULL_LINE_BYTES, "a row is one line");

/* All zeroes is the initial state. */
struct lull_occupancy {
    struct lull_occupancy_row rows[LULL_OCCUPANCY_CPUS];
};

/* The state of one participant. All zeroes is the initial state. */
struct lull_participant {
    struct lull_occupancy_row *row; /* the row that it last stamped, or NULL */
    uint64_t runnable_since;        /* its last stamp, or 0 if it may have blocked since then */
    uint64_t known_gaps_ns;         /* the row's `gaps_ns` at its last stamp */
    uint64_t shared_until;          /* its CPU counts as shared until this time */
    uint64_t counted_since;         /* the row's `working_since` when it was counted, or 0 */
    uint64_t preemptions;           /* its involuntary context switches when last read */
    uint32_t id;
    bool excuses_work; /* it reports no foreign load while another participant is working */
};

/* Makes the process use `table` from now on. The table must stay mapped. */
void lull_occupancy_share(struct lull_occupancy *table);

struct lull_occupancy_row *lull_occupancy_row(int cpu);

/* Stamps the row, after drawing conclusions from the previous stamp. */
void lull_participant_stamp(struct lull_participant *self, struct lull_occupancy_row *row,
                            uint64_t now);

/* Stamps the row after a yield that began at the participant's last stamp. */
void lull_participant_yielded(struct lull_participant *self, struct lull_occupancy_row *row,
                              uint64_t now);

/* Records that the participant stops waiting at `now`, to do work that others depend on. */
void lull_participant_begin_work(struct lull_participant *self, uint64_t now);

/*
 * Records that the participant is going to sleep, or may have blocked since its last stamp. The
 * next gap may then be idle time, so it is no evidence of foreign load.
 */
static inline void lull_participant_may_block(struct lull_participant *self)
{
    self->runnable_since = 0;
}

/* Whether the thread has had an involuntary context switch since the last call. */
bool lull_participant_was_preempted(struct lull_participant *self);

static inline bool lull_participant_shares_cpu(const struct lull_participant *self, uint64_t now)
{
    return now < self->shared_until;
}

/* Whether no other participant has stamped the row since this one did. It reads no clock. */
static inline bool lull_participant_kept_cpu(const struct lull_participant *self,
                                             const struct lull_occupancy_row *row)
{
    return self->row == row && row != NULL && LULL_GET(&row->participant) == self->id;
}

/* Whether long periods of work have recently taken much of the CPU's time. */
bool lull_occupancy_is_computing(const struct lull_occupancy_row *row, uint64_t now);

#endif
