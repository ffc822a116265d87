/*
 * The counters are kept by CPU, so that adding to one takes no line from another CPU, and a thread
 * has nothing to set up or to hand back. A thread can migrate in mid-add, so the add is atomic.
 */
#include "trace/counters.h"

#include <sched.h>

static const char *const names[] = {"spins",   "yields",   "sleeps",  "wakeups",
                                    "spin_ns", "yield_ns", "sleep_ns"};

enum {
    PUBLIC_COUNTERS = sizeof names / sizeof *names
};
_Static_assert(PUBLIC_COUNTERS == LULL_COUNTER_SLEEP_NS + 1, "every public counter has a name");

static struct lull_counters own;
static LULL_OWN_LINE _Atomic(struct lull_counters *) mirror;

void lull_count(unsigned counter, uint64_t amount)
{
    unsigned shard = (unsigned)sched_getcpu() % LULL_COUNTER_SHARDS;
    atomic_fetch_add_explicit(&own.shards[shard].values[counter], amount, memory_order_relaxed);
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
    return (unsigned)counter < PUBLIC_COUNTERS ? lull_counters_total(&own, counter) : 0;
}

uint64_t lull_waiting_cpu(void)
{
    return lull_counters_total(&own, LULL_COUNTER_WAITING_CPU_NS);
}

const char *lull_counter_name(lull_counter counter)
{
    return (unsigned)counter < PUBLIC_COUNTERS ? names[counter] : NULL;
}
