/*
 * A barrier's arrivals, counted by the CPU that each party last ran on. This is how a barrier knows
 * who will end a wait: a party that finds one missing on its own CPU must step aside for it, and
 * the last on each CPU can spin. Whether anything else wants the CPU is for wait/occupancy.h.
 *
 * It holds no pointer, and all zeroes is its first state. It steers only the speed of waits, so it
 * may be wrong for a phase, as it is after a party has moved.
 */
#ifndef LULL_WAIT_ARRIVALS_H
#define LULL_WAIT_ARRIVALS_H

#include "wait/policy.h"

#include "sys/cpu.h"

/* Only parties on one CPU write a row, so its line stays there. */
struct lull_cpu_arrivals {
    LULL_OWN_LINE _Atomic uint32_t residents;
    _Atomic uint32_t arrived;
    _Atomic uint64_t phase; /* that `arrived` belongs to */
};

/* A party's `home` is its row's number plus one, or 0 before it has one. */
static inline void lull_arrivals_move(struct lull_cpu_arrivals *rows, unsigned *home, unsigned row)
{
    if (LULL_UNLIKELY(*home != row + 1)) {
        if (*home != 0) {
            atomic_fetch_sub_explicit(&rows[*home - 1].residents, 1, memory_order_relaxed);
        }
        atomic_fetch_add_explicit(&rows[row].residents, 1, memory_order_relaxed);
        *home = row + 1;
    }
}

static inline uint32_t lull_arrivals_arrived(const struct lull_cpu_arrivals *row, uint64_t phase)
{
    return atomic_load_explicit(&row->phase, memory_order_relaxed) == phase
               ? atomic_load_explicit(&row->arrived, memory_order_relaxed)
               : 0;
}

static inline void lull_arrivals_arrive(struct lull_cpu_arrivals *rows, unsigned *home,
                                        unsigned number, uint64_t phase)
{
    lull_arrivals_move(rows, home, number);
    struct lull_cpu_arrivals *row = &rows[number];
    atomic_store_explicit(&row->arrived, lull_arrivals_arrived(row, phase) + 1,
                          memory_order_relaxed);
    atomic_store_explicit(&row->phase, phase, memory_order_relaxed);
}

static inline enum lull_peer lull_arrivals_locate(const struct lull_cpu_arrivals *row,
                                                  uint64_t phase)
{
    uint32_t residents = atomic_load_explicit(&row->residents, memory_order_relaxed);
    if (lull_arrivals_arrived(row, phase) < residents) {
        return LULL_PEER_HERE;
    }
    return residents > 1 ? LULL_PEER_ELSEWHERE_CPU_SHARED : LULL_PEER_ELSEWHERE;
}

#endif
