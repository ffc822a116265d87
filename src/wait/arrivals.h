/*
 * Per-CPU arrival counts for a rendezvous of many participants: a barrier, a job's collective, or a
 * safepoint. Each CPU has a row with the number of participants that last ran there, and the number
 * of those that have arrived in the current phase.
 *
 * A waiter uses its CPU's row to learn where the participants that it waits for are. If one on its
 * own CPU has not arrived, it must give up the CPU. The last to arrive on each CPU can spin.
 * wait/occupancy.h answers a different question: whether anything else wants the CPU.
 *
 * The rows hold no pointers, so processes can share them, and all zeroes is their initial state.
 * They affect only the speed of waits, so they may be wrong for a phase, as they are after a
 * participant has migrated.
 */
#ifndef LULL_WAIT_ARRIVALS_H
#define LULL_WAIT_ARRIVALS_H

#include "sys/cpu.h"
#include "wait/policy.h"

/* Only participants on the row's CPU write it in each phase, so its cache line stays there. */
struct lull_cpu_arrivals {
    LULL_OWN_LINE _Atomic uint32_t residents; /* participants that last ran on this CPU */
    _Atomic uint32_t arrived;
    _Atomic uint64_t phase; /* the phase that `arrived` counts; any value unique to it will do */
};

/*
 * Takes a participant out of the counts. Each participant has a `home`, which is the index of the
 * row that counts it plus one, or 0 if no row does.
 */
static inline void lull_arrivals_leave(struct lull_cpu_arrivals *rows, unsigned *home)
{
    if (*home != 0) {
        atomic_fetch_sub_explicit(&rows[*home - 1].residents, 1, memory_order_relaxed);
        *home = 0;
    }
}

/* Makes a participant a resident of rows[index]. It writes nothing if that is already so. */
static inline void lull_arrivals_move(struct lull_cpu_arrivals *rows, unsigned *home,
                                      unsigned index)
{
    if (LULL_UNLIKELY(*home != index + 1)) {
        lull_arrivals_leave(rows, home);
        atomic_fetch_add_explicit(&rows[index].residents, 1, memory_order_relaxed);
        *home = index + 1;
    }
}

static inline uint32_t lull_arrivals_arrived(const struct lull_cpu_arrivals *row, uint64_t phase)
{
    return LULL_GET(&row->phase) == phase ? LULL_GET(&row->arrived) : 0;
}

/* Counts one arrival. The first arrival of a phase discards the count of the phase before. */
static inline void lull_arrivals_count(struct lull_cpu_arrivals *row, uint64_t phase)
{
    LULL_SET(&row->arrived, lull_arrivals_arrived(row, phase) + 1);
    LULL_SET(&row->phase, phase);
}

/* Moves a participant to rows[index], which is its current CPU's, and counts its arrival there. */
static inline void lull_arrivals_arrive(struct lull_cpu_arrivals *rows, unsigned *home,
                                        unsigned index, uint64_t phase)
{
    lull_arrivals_move(rows, home, index);
    lull_arrivals_count(&rows[index], phase);
}

static inline bool lull_arrivals_is_shared(const struct lull_cpu_arrivals *row)
{
    return LULL_GET(&row->residents) > 1;
}

/* Where the participants that have not arrived are, as observed from the row's CPU. */
static inline enum lull_peer lull_arrivals_locate(const struct lull_cpu_arrivals *row,
                                                  uint64_t phase)
{
    if (lull_arrivals_arrived(row, phase) < LULL_GET(&row->residents)) {
        return LULL_PEER_HERE;
    }
    return lull_arrivals_is_shared(row) ? LULL_PEER_ELSEWHERE_CPU_SHARED : LULL_PEER_ELSEWHERE;
}

#endif
