/*
 * What the process's waits have done so far. Sources have counters of their own (lull/engine.h).
 *
 * Any thread, callback or signal handler may call everything here.
 */
#ifndef LULL_COUNTERS_H
#define LULL_COUNTERS_H

#include <lull/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum lull_counter {
    LULL_COUNTER_SPINS,    /* stretches of spinning; one wait can have several */
    LULL_COUNTER_YIELDS,   /* calls to sched_yield */
    LULL_COUNTER_SLEEPS,   /* sleeps in the kernel */
    LULL_COUNTER_WAKEUPS,  /* system calls made to wake a sleeper */
    LULL_COUNTER_SPIN_NS,  /* time spent spinning, less each wait's last microsecond or so */
    LULL_COUNTER_YIELD_NS, /* time spent in sched_yield */
    LULL_COUNTER_SLEEP_NS  /* time spent in sleeps that have ended */
} lull_counter;

/* The sum over all threads, those that have ended too. It never falls. 0 for an unknown counter. */
LULL_API uint64_t lull_counter_read(lull_counter counter);

/* A name such as "spins" or "sleep_ns", or NULL past the last counter. */
LULL_API const char *lull_counter_name(lull_counter counter);

#ifdef __cplusplus
}
#endif
#endif
