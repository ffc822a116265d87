/* Adding to the counters of lull/counters.h. Async-signal-safe. */
#ifndef LULL_TRACE_COUNTERS_H
#define LULL_TRACE_COUNTERS_H

#include "sys/cpu.h"

#include <lull/counters.h>

/* Two more, which only waits that are traced or measured add to. */
enum {
    /* The CPU time that they have used. */
    LULL_COUNTER_WAITING_CPU_NS = LULL_COUNTER_SLEEP_NS + 1,
    /* An estimate of how much later they have ended than if they had not slept. */
    LULL_COUNTER_LATE_NS,
    LULL_ALL_COUNTERS
};

enum {
    LULL_COUNTER_SHARDS = 512
};

/* All zeroes is its first state. */
struct lull_counters {
    struct {
        LULL_OWN_LINE _Atomic uint64_t values[LULL_ALL_COUNTERS];
    } shards[LULL_COUNTER_SHARDS];
};

void lull_count(unsigned counter, uint64_t amount);

/* From now on the process also adds to `copy`, which other processes may share. It must last. */
void lull_counters_mirror(struct lull_counters *copy);

static inline uint64_t lull_counters_total(const struct lull_counters *counters, unsigned counter)
{
    uint64_t sum = 0;
    for (unsigned shard = 0; shard < LULL_COUNTER_SHARDS; shard++) {
        sum += LULL_GET(&counters->shards[shard].values[counter]);
    }
    return sum;
}

/* The process's total of LULL_COUNTER_WAITING_CPU_NS. */
uint64_t lull_waiting_cpu(void);

#endif
