/* Creating and destroying worlds. */
#include "init/init.h"
#include "safepoint/counters.h"
#include "safepoint/fork.h"
#include "safepoint/signal.h"
#include "safepoint/transition.h"
#include "sys/code.h"
#include "sys/membarrier.h"
#include "sys/memory.h"

#include <inttypes.h>
#include <unistd.h>

#define SIGNAL_FLAGS (LULL_WORLD_NO_GRACE | LULL_WORLD_ANY_STACK | LULL_WORLD_BLOCK_SIGNALS)
#define ALL_FLAGS (SIGNAL_FLAGS | LULL_WORLD_SLEEP_IS_NATIVE | LULL_WORLD_SURVIVES_FORK)

static int check_flags(const lull_world_options *options)
{
    uint64_t unknown = options->flags & ~(uint64_t)ALL_FLAGS;
    if (unknown != 0) {
        return lull_set_error(-EINVAL, "a world has no flag 0x%" PRIx64, unknown);
    }
    if ((options->flags & SIGNAL_FLAGS) != 0 && options->signal == 0) {
        return lull_fail(-EINVAL, "LULL_WORLD_NO_GRACE, LULL_WORLD_ANY_STACK and "
                                  "LULL_WORLD_BLOCK_SIGNALS need a `signal`");
    }
    if ((options->flags & LULL_WORLD_NO_GRACE) != 0 && options->grace_ns != 0) {
        return lull_fail(-EINVAL, "a world with LULL_WORLD_NO_GRACE cannot have a `grace_ns`");
    }
    return 0;
}

int lull_world_create(const lull_world_options *options, lull_world **out)
{
    if (out == NULL) {
        return lull_fail(-EINVAL, "lull_world_create needs a non-NULL `out`");
    }
    lull_world_options copy;
    int result = lull_options_copy(&copy, sizeof copy, options, "lull_world_options");
    if (result < 0 || (result = check_flags(&copy)) < 0 || (result = lull_init()) < 0) {
        return result;
    }
    lull_world *world = lull_fork_count_start() ? lull_allocate_lines(sizeof *world) : NULL;
    if (world == NULL) {
        return lull_fail_memory();
    }
    if (copy.signal != 0 &&
        (result = lull_signal_install(copy.signal, lull_mutator_interrupt)) < 0) {
        free(world);
        return result;
    }
    world->options = copy;
    world->process = getpid();
    world->fork_count = lull_fork_count;
    lull_membarrier_register();
    lull_code_register();
    world->probe = (struct lull_trace_probe){
        .part = "safepoint", .read = lull_world_trace_counters, .arg = world};
    lull_trace_probe_add(&world->probe);
    if ((copy.flags & LULL_WORLD_SURVIVES_FORK) != 0) {
        lull_world_list_add(world);
    }
    *out = world;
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
    /*
     * This load pairs with a detach's decrement, and the lock with the end of the last request, so
     * the accesses before those come before the free.
     */
    unsigned attached = atomic_load(&world->attached);
    if (attached != 0) {
        return lull_set_error(-EBUSY, "the world still has %u thread%s attached", attached,
                              attached == 1 ? "" : "s");
    }
    if (lull_mutex_lock(&world->request_lock, 0) != 0) {
        return lull_fail(-EBUSY, "the world is stopped; resume it first");
    }
    if ((world->options.flags & LULL_WORLD_SURVIVES_FORK) != 0) {
        lull_world_list_remove(world);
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
