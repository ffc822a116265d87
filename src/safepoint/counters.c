/* A world's counters. */
#include "safepoint/counters.h"

static const char *const counter_names[] = {
    "stops",
    "handshakes",
    "timeouts",
    "signals",
    "stop_ns",
    "stopped_ns",
    "resume_ns",
    "longest_stop_ns",
    "longest_stopped_ns",
    "longest_resume_ns",
};

_Static_assert(sizeof counter_names / sizeof *counter_names == LULL_WORLD_COUNTERS,
               "every counter has a name");

/* Raises the value to `to`, unless it is below `minimum`. Returns how much it grew. */
static uint64_t raise_to(_Atomic uint64_t *value, uint64_t to, uint64_t minimum)
{
    uint64_t old = LULL_GET(value);
    while (old >= minimum && old < to) {
        if (atomic_compare_exchange_weak_explicit(value, &old, to, memory_order_relaxed,
                                                  memory_order_relaxed)) {
            return to - old;
        }
    }
    return 0;
}

void lull_world_count_time(lull_world *world, lull_world_counter total, lull_world_counter longest,
                           uint64_t ns)
{
    lull_world_count(world, total, ns);
    raise_to(&world->counters[longest], ns, 0);
}

void lull_world_count_resume(lull_world *world)
{
    uint64_t resumed_at = LULL_GET(&world->resumed_at);
    uint64_t now = lull_now();
    uint64_t added = raise_to(&world->resume_counted_until, now, 1);
    if (added != 0) {
        lull_world_count(world, LULL_WORLD_RESUME_NS, added);
        raise_to(&world->counters[LULL_WORLD_LONGEST_RESUME_NS], now - resumed_at, 0);
    }
}

uint64_t lull_world_counter_read(const lull_world *world, lull_world_counter counter)
{
    return (unsigned)counter < LULL_WORLD_COUNTERS ? LULL_GET(&world->counters[counter]) : 0;
}

const char *lull_world_counter_name(lull_world_counter counter)
{
    return (unsigned)counter < LULL_WORLD_COUNTERS ? counter_names[counter] : NULL;
}

void lull_world_trace_counters(const struct lull_trace_probe *probe, void *world)
{
    /* The longest times are left out, because the report adds up the counters of all worlds. */
    struct lull_trace_count counts[LULL_WORLD_LONGEST_STOP_NS];
    for (lull_world_counter counter = 0; counter < LULL_WORLD_LONGEST_STOP_NS; counter++) {
        counts[counter] = (struct lull_trace_count){counter_names[counter],
                                                    lull_world_counter_read(world, counter)};
    }
    lull_trace_counters(probe, counts, LULL_WORLD_LONGEST_STOP_NS);
}
