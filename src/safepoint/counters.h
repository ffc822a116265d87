/* A world's counters. Any thread may update them, also in a signal handler. */
#ifndef LULL_SAFEPOINT_COUNTERS_H
#define LULL_SAFEPOINT_COUNTERS_H

#include "safepoint/state.h"

static inline void lull_world_count(lull_world *world, lull_world_counter counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&world->counters[counter], amount, memory_order_relaxed);
}

/* Adds `ns` to the counter `total`, and raises the counter `longest` to it. */
void lull_world_count_time(lull_world *world, lull_world_counter total, lull_world_counter longest,
                           uint64_t ns);

/* Extends the last resume's time until now. Each released thread calls it when it runs again. */
void lull_world_count_resume(lull_world *world);

/* The world's trace probe. */
void lull_world_trace_counters(const struct lull_trace_probe *probe, void *world);

#endif
