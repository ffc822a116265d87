/*
 * A requester that stops and resumes threads of its own. It is the subject's one party, and
 * `threads=` says how many the others are. With `native=1` they stay blocked in native regions.
 */
#ifndef LULL_BENCH_STOPS_H
#define LULL_BENCH_STOPS_H

#include "harness/participant/participant.h"

#include <stdalign.h>
#include <stdatomic.h>

/* About 10 ns. */
enum {
    STOPS_WORK_STEPS = 30
};

struct stops_thread {
    alignas(BENCH_LINE_BYTES) _Atomic uint64_t pieces;
    const atomic_uint *round; /* the requester changes it in each stop; 0 between turns */
    unsigned seen_round;
    uint64_t ran_at; /* when it first saw that round */
};

struct stops_world {
    /* Attaches the calling thread, calls stops_live() and detaches. */
    void (*live)(struct stops_thread *thread);
    /* Calls stops_work(), and polls if it has polls, until that returns false. */
    void (*run)(struct stops_thread *thread);
    /* Calls block() in a native region. */
    void (*natively)(void *(*block)(void *arg), void *arg);
    void (*stop)(void);
    void (*resume)(void);
    /* Optional: the wake-ups and signals that the process has sent so far. */
    uint64_t (*disturbances)(void);
};

void stops_serve(const struct stops_world *subject);

void stops_live(struct stops_thread *thread);

/* Returns whether the turn goes on. */
bool stops_note_round(struct stops_thread *thread, unsigned round);

/* One piece of work. Returns whether the turn goes on. */
static inline bool stops_work(struct stops_thread *thread)
{
    bench_work(STOPS_WORK_STEPS);
    atomic_store_explicit(&thread->pieces,
                          atomic_load_explicit(&thread->pieces, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    /* Pairs with the requester's change, before which it has read the last report. */
    unsigned round = atomic_load_explicit(thread->round, memory_order_acquire);
    return round == thread->seen_round || stops_note_round(thread, round);
}

#endif
