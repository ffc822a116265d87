/*
 * The wait counters. They are sharded by CPU, so an addition takes no cache line from another CPU,
 * and a thread has nothing to set up or tear down. A thread can migrate in the middle of an
 * addition, so additions are atomic.
 */
#include "trace/counters.h"

#include <sched.h>

static const char *const names[] = {"spins",   "yields",   "sleeps",  "wakeups",
                                    "spin_ns", "yield_ns", "sleep_ns"};

_Static_assert(sizeof names / sizeof *names == LULL_PUBLIC_COUNTERS, "every counter has a name");

static struct lull_counters process_counters;
static LULL_OWN_LINE _Atomic(struct lull_counters *) mirror;

void lull_count(unsigned counter, uint64_t amount)
{
    unsigned shard = (unsigned)sched_getcpu() % LULL_COUNTER_SHARDS;
    atomic_fetch_add_explicit(&process_counters.shards[shard].values[counter], amount,
                              memory_order_relaxed);
    struct lull_counters *copy = LULL_GET(&mirror);
    if (LULL_UNLIKELY(copy != NULL)) {
        atomic_fetch_add_explicit(&copy->shards[shard].values[counter], amount,
                                  memory_order_relaxed);
    }
}

void lull_counters_mirror(struct lull_counters *copy)
{
    LULL_SET(&mirror, copy);
}

uint64_t lull_counter_read(lull_counter counter)
{
    return (unsigned)counter < LULL_PUBLIC_COUNTERS
               ? lull_counters_total(&process_counters, counter)
               : 0;
}

uint64_t lull_waiting_cpu_ns(void)
{
    return lull_counters_total(&process_counters, LULL_COUNTER_WAITING_CPU_NS);
}

const char *lull_counter_name(lull_counter counter)
{
    return (unsigned)counter < LULL_PUBLIC_COUNTERS ? names[counter] : NULL;
}
