/*
 * Counters of the spins, yields and sleeps of all waits in the process. An engine's sources have
 * counters of their own, in lull/engine.h.
 *
 * Any thread, callback or signal handler may call every function here.
 */
#ifndef LULL_COUNTERS_H
#define LULL_COUNTERS_H

#include <lull/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lull_counter {
    LULL_COUNTER_SPINS,    /* periods of spinning; one wait can have several */
    LULL_COUNTER_YIELDS,   /* calls to sched_yield */
    LULL_COUNTER_SLEEPS,   /* sleeps in the kernel */
    LULL_COUNTER_WAKEUPS,  /* system calls made to wake a sleeping thread */
    LULL_COUNTER_SPIN_NS,  /* time spent spinning, without about the last 1 us of each wait */
    LULL_COUNTER_YIELD_NS, /* time spent in sched_yield */
    LULL_COUNTER_SLEEP_NS  /* time spent in sleeps that have ended */
} lull_counter;

/*
 * Returns a counter's total over all threads, including those that have exited. The total never
 * decreases. Returns 0 for an unknown counter.
 */
LULL_API uint64_t lull_counter_read(lull_counter counter);

/* Returns a counter's name, such as "spins" or "sleep_ns", or NULL for an unknown counter. */
LULL_API const char *lull_counter_name(lull_counter counter);

#ifdef __cplusplus
}
#endif
#endif
