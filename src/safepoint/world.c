/* Creating and destroying worlds, and what becomes of them in the child of a fork. */
#include "init/init.h"
#include "safepoint/counters.h"
#include "safepoint/signal.h"
#include "safepoint/transition.h"
#include "sys/code.h"
#include "sys/membarrier.h"
#include "sys/memory.h"

#include <pthread.h>
#include <unistd.h>

/* The child of a fork has no requester that could release its only thread, so detach the thread. */
static void after_fork(void)
{
    for (lull_mutator *mutator = LULL_GET(&lull_mutator_thread.mutators); mutator != NULL;
         mutator = LULL_GET(&mutator->sibling)) {
        atomic_fetch_and(&mutator->word, 0);
    }
    LULL_SET(&lull_mutator_thread.mutators, NULL);
    lull_signal_after_fork();
}

__attribute__((constructor)) static void register_fork_handler(void)
{
    pthread_atfork(NULL, NULL, after_fork);
}

int lull_world_create(const lull_world_options *options, lull_world **out)
{
    if (out == NULL) {
        return lull_fail(-EINVAL, "lull_world_create needs a non-NULL `out`");
    }
    lull_world_options copy;
    int result = lull_options_copy(&copy, sizeof copy, options, "lull_world_options");
    if (result < 0 || (result = lull_init()) < 0) {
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
     * These loads pair with a detach's decrement and with the release of the request lock, so the
     * accesses before those come before the free.
     */
    unsigned attached = atomic_load(&world->attached);
    if (attached != 0) {
        return lull_set_error(-EBUSY, "the world still has %u thread%s attached", attached,
                              attached == 1 ? "" : "s");
    }
    if (atomic_load(&world->request_lock.holder) != NULL) {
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
