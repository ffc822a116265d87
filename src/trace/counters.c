/*
 * The counters are kept by CPU, so that adding to one takes no line from another CPU, and a thread
 * has nothing to set up or to hand back. A thread can migrate in mid-add, so the add is atomic.
 */
#include "trace/counters.h"

#include "sys/cpu.h"

#include <sched.h>

static const char *const names[] = {"spins",   "yields",   "sleeps",  "wakeups",
                                    "spin_ns", "yield_ns", "sleep_ns"};

enum {
    COUNTERS = sizeof names / sizeof *names,
    WAITING_CPU = COUNTERS,
    SHARDS = 512
};
_Static_assert(COUNTERS == LULL_COUNTER_SLEEP_NS + 1, "every counter has a name");

static struct {
    LULL_OWN_LINE _Atomic uint64_t values[COUNTERS + 1];
} shards[SHARDS];

void lull_count(lull_counter counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&shards[(unsigned)sched_getcpu() % SHARDS].values[counter], amount,
                              memory_order_relaxed);
}

void lull_count_waiting_cpu(uint64_t ns)
{
    lull_count((lull_counter)WAITING_CPU, ns);
}

static uint64_t add_up(unsigned counter)
{
    uint64_t sum = 0;
    for (unsigned shard = 0; shard < SHARDS; shard++) {
        sum += atomic_load_explicit(&shards[shard].values[counter], memory_order_relaxed);
    }
    return sum;
}

uint64_t lull_counter_read(lull_counter counter)
{
    return (unsigned)counter < COUNTERS ? add_up(counter) : 0;
}

uint64_t lull_waiting_cpu(void)
{
    return add_up(WAITING_CPU);
}

const char *lull_counter_name(lull_counter counter)
{
    return (unsigned)counter < COUNTERS ? names[counter] : NULL;
}
