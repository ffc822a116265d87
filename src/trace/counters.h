/* The internal interface of the counters in lull/counters.h. Async-signal-safe. */
#ifndef LULL_TRACE_COUNTERS_H
#define LULL_TRACE_COUNTERS_H

#include "sys/cpu.h"

#include <lull/counters.h>

enum {
    LULL_PUBLIC_COUNTERS = LULL_COUNTER_SLEEP_NS + 1,
    /* The CPU time used by waits that are traced or measured. */
    LULL_COUNTER_WAITING_CPU_NS = LULL_PUBLIC_COUNTERS,
    /* An estimate of how much later those waits ended than they would have without sleeping. */
    LULL_COUNTER_LATE_NS,
    LULL_ALL_COUNTERS,
    /* CPUs whose numbers differ by this many share a shard. */
    LULL_COUNTER_SHARDS = 512
};

/* All zeroes is the initial state. */
struct lull_counters {
    struct {
        LULL_OWN_LINE _Atomic uint64_t values[LULL_ALL_COUNTERS];
    } shards[LULL_COUNTER_SHARDS];
};

void lull_count(unsigned counter, uint64_t amount);

/* Makes the process also add to `copy`, which other processes may share. It must stay mapped. */
void lull_counters_mirror(struct lull_counters *copy);

static inline uint64_t lull_counters_total(const struct lull_counters *counters, unsigned counter)
{
    uint64_t sum = 0;
    for (unsigned shard = 0; shard < LULL_COUNTER_SHARDS; shard++) {
        sum += LULL_GET(&counters->shards[shard].values[counter]);
    }
    return sum;
}

/* Returns the process's total of LULL_COUNTER_WAITING_CPU_NS. */
uint64_t lull_waiting_cpu_ns(void);

#endif
