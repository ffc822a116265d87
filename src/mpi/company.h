/*
 * Who else wants a waiting thread's CPU: other ranks, or a stranger.
 *
 * A yield that takes a whole time slice shows a stranger, unless a rank spent the time working,
 * which is what the yield was for. So each CPU has a trail: the time at which a waiter was last
 * seen there, wiped when one goes to work or to sleep. A gap in an unwiped trail is a stranger's.
 * Whoever finds it tells the other ranks, each of which would otherwise lose a slice of its own.
 *
 * All of it steers only the speed of waits, so it may be wrong for a while, and needs no ordering.
 */
#ifndef LULL_MPI_COMPANY_H
#define LULL_MPI_COMPANY_H

#include "wait/census.h"

enum {
    /* CPUs whose numbers differ by this many share a row. */
    LULL_COMPANY_CPUS = 1024
};

/* Only threads on one CPU write a trail, so its line stays there. Times are lull_now()'s. */
struct lull_trail {
    LULL_OWN_LINE _Atomic uint64_t seen; /* or 0 */
    _Atomic uint64_t gap_start;          /* of the last one that a stranger caused */
    _Atomic uint64_t gap_end;
};

/* Shared by the ranks on a host. All zeroes is its first state. */
struct lull_company {
    /* The last row is for threads that want no CPU. */
    struct lull_census_row rows[LULL_COMPANY_CPUS + 1];
    struct lull_trail trails[LULL_COMPANY_CPUS];
};

/* One thread's part in it. All zeroes is its first state. */
struct lull_companion {
    struct lull_company *company;
    struct lull_trail *trail; /* that it has marked since it last worked or slept, or NULL */
    uint64_t seen;            /* when it did */
    uint64_t known_gap;       /* the end of the last gap that it has taken note of */
    unsigned home;
};

/* Counts the thread in on `cpu`, and returns whether it is the only one there. */
bool lull_companion_arrive(struct lull_companion *self, struct lull_company *company, int cpu);

/* Counts it out, until it arrives again. */
void lull_companion_depart(struct lull_companion *self);

/* Marks the trail, after arriving: before each decision, and after each yield. */
void lull_companion_mark(struct lull_companion *self, int cpu, uint64_t now, bool has_yielded);

/* The thread stops spinning and yielding, to work or to sleep. */
static inline void lull_companion_wipe(struct lull_companion *self)
{
    if (self->trail != NULL) {
        atomic_store_explicit(&self->trail->seen, 0, memory_order_relaxed);
        self->trail = NULL;
    }
}

#endif
