/*
 * The safepoint benchmark, in which a requester stops and resumes other threads of its process. The
 * requester is the subject's only participant, and the option `threads` gives the number of other
 * threads. They compute or, with `native=1`, stay blocked in native regions.
 */
#ifndef LULL_BENCH_PARTICIPANT_STOP_LOOP_H
#define LULL_BENCH_PARTICIPANT_STOP_LOOP_H

#include "harness/participant/participant.h"

#include <stdalign.h>
#include <stdatomic.h>

/* The size of a piece of work, which takes about 10 ns. */
enum {
    STOP_LOOP_WORK_STEPS = 30
};

struct stop_loop_thread {
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint64_t pieces; /* of work done so far */
    /* The requester increments this during each stop. It is 0 between trials. */
    const atomic_uint *round;
    unsigned seen_round;
    uint64_t ran_at; /* when this thread first saw `seen_round` */
};

/* The operations of the implementation under test. */
struct stop_loop_ops {
    /* Attaches the calling thread, calls stop_loop_run_thread(), and detaches the thread. */
    void (*thread_main)(struct stop_loop_thread *thread);
    /* Calls stop_loop_work() until it returns false, polling for stops if the subject has polls. */
    void (*run)(struct stop_loop_thread *thread);
    /* Calls block() in a native region. */
    void (*call_native)(void *(*block)(void *arg), void *arg);
    void (*stop)(void);
    void (*resume)(void);
    /* Optional. Returns the number of wake-ups and signals that the process has sent so far. */
    uint64_t (*disturbances)(void);
};

/* Starts the threads, and serves as the requester until the harness sends "quit". */
void stop_loop_serve(const struct stop_loop_ops *ops);

/* The body of each thread other than the requester. */
void stop_loop_run_thread(struct stop_loop_thread *thread);

/* The slow path of stop_loop_work(), for when the round has changed. */
bool stop_loop_acknowledge(struct stop_loop_thread *thread, unsigned round);

/* Does one piece of work, and returns whether the trial continues. */
static inline bool stop_loop_work(struct stop_loop_thread *thread)
{
    bench_work(STOP_LOOP_WORK_STEPS);
    atomic_store_explicit(&thread->pieces,
                          atomic_load_explicit(&thread->pieces, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    /*
     * This acquire pairs with the requester's update of the round, so the requester's read of the
     * previous `ran_at` happens before this thread overwrites it.
     */
    unsigned round = atomic_load_explicit(thread->round, memory_order_acquire);
    return round == thread->seen_round || stop_loop_acknowledge(thread, round);
}

#endif
