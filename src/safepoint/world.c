/* Creating and destroying worlds, and their counters. */
#include "safepoint/world.h"

#include "init/init.h"
#include "safepoint/mutator.h"
#include "safepoint/signal.h"
#include "sys/code.h"
#include "sys/fork.h"
#include "sys/membarrier.h"
#include "sys/memory.h"

#include <unistd.h>

static const char *const counter_names[] = {"stops",
                                            "handshakes",
                                            "timeouts",
                                            "signals",
                                            "stop_ns",
                                            "stopped_ns",
                                            "resume_ns",
                                            "longest_stop_ns",
                                            "longest_stopped_ns",
                                            "longest_resume_ns"};

_Static_assert(sizeof counter_names / sizeof *counter_names == LULL_WORLD_COUNTERS,
               "every counter has a name");

static void trace_counters(const struct lull_trace_probe *probe, void *world)
{
    /* The report adds up the worlds' counters, which the longest times would not survive. */
    struct lull_trace_count counts[LULL_WORLD_LONGEST_STOP_NS];
    for (lull_world_counter counter = 0; counter < LULL_WORLD_LONGEST_STOP_NS; counter++) {
        counts[counter] = (struct lull_trace_count){counter_names[counter],
                                                    lull_world_counter_read(world, counter)};
    }
    lull_trace_counters(probe, counts, LULL_WORLD_LONGEST_STOP_NS);
}

int lull_world_create(const lull_world_options *options, lull_world **out)
{
    if (out == NULL) {
        return lull_fail(-EINVAL, "creating a world needs a place for it");
    }
    lull_world_options own;
    int result = lull_options_copy(&own, sizeof own, options, "lull_world_options");
    if (result < 0 || (result = lull_init()) < 0) {
        return result;
    }
    lull_world *world = lull_fork_count_start() ? lull_allocate_lines(sizeof *world) : NULL;
    if (world == NULL) {
        return lull_fail_memory();
    }
    if (own.signal != 0 && (result = lull_signal_install(own.signal)) < 0) {
        free(world);
        return result;
    }
    world->options = own;
    world->process = getpid();
    world->generation = lull_fork_count;
    lull_membarrier_register();
    lull_code_register();
    world->probe =
        (struct lull_trace_probe){.part = "safepoint", .read = trace_counters, .arg = world};
    lull_trace_probe_add(&world->probe);
    *out = world;
    return 0;
}

int lull_world_check_process(const lull_world *world)
{
    if (world->generation != lull_fork_count) {
        return lull_fail(-ECHILD, "the world was inherited through fork; create a new one");
    }
    return 0;
}

int lull_world_destroy(lull_world *world)
{
    if (world == NULL) {
        return 0;
    }
    int result = lull_world_check_process(world);
    if (result < 0) {
        return result;
    }
    /* These pair with the last thing that a detach and a resume do. */
    unsigned attached = atomic_load(&world->attached);
    if (attached != 0) {
        return lull_set_error(-EBUSY, "the world still has %u thread%s attached", attached,
                              attached == 1 ? "" : "s");
    }
    if (atomic_load(&world->turn.holder) != NULL) {
        return lull_fail(-EBUSY, "the world is stopped; resume it first");
    }
    lull_trace_probe_remove(&world->probe);
    if (world->options.signal != 0) {
        lull_signal_uninstall(world->options.signal);
    }
    lull_mutator *mutator = LULL_GET(&world->mutators);
    while (mutator != NULL) {
        lull_mutator *next = mutator->next;
        free(mutator);
        mutator = next;
    }
    free(world);
    return 0;
}

/* Raises the value to `to`, unless it is below `least`, and returns by how much. */
static uint64_t raise_to(_Atomic uint64_t *value, uint64_t to, uint64_t least)
{
    uint64_t old = LULL_GET(value);
    while (old >= least && old < to) {
        if (atomic_compare_exchange_weak_explicit(value, &old, to, memory_order_relaxed,
                                                  memory_order_relaxed)) {
            return to - old;
        }
    }
    return 0;
}

void lull_world_count_longest(lull_world *world, lull_world_counter counter, uint64_t ns)
{
    raise_to(&world->counters[counter], ns, 0);
}

void lull_world_count_resume(lull_world *world)
{
    uint64_t resumed_at = LULL_GET(&world->resumed_at);
    uint64_t now = lull_now();
    uint64_t more = raise_to(&world->resume_counted_until, now, 1);
    if (more != 0) {
        lull_world_count(world, LULL_WORLD_RESUME_NS, more);
        lull_world_count_longest(world, LULL_WORLD_LONGEST_RESUME_NS, now - resumed_at);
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
