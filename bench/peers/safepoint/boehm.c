/* Boehm GC's stops, which signal every thread, or with `loop=call` its native regions. */
#include "harness/participant/leader.h"
#include "harness/participant/stop_loop.h"

#define GC_THREADS
#include <gc.h>

static void thread_main(struct stop_loop_thread *thread)
{
    struct GC_stack_base base;
    if (GC_get_stack_base(&base) != GC_SUCCESS || GC_register_my_thread(&base) != GC_SUCCESS)
        participant_die("cannot register a thread with the collector");
    stop_loop_run_thread(thread);
    GC_unregister_my_thread();
}

static void run(struct stop_loop_thread *thread)
{
    while (stop_loop_work(thread)) {
    }
}

static void call_native(void *(*block)(void *arg), void *arg)
{
    GC_do_blocking(block, arg);
}

static void *do_nothing(void *arg)
{
    return arg;
}

static void call_native_batch(void *arg, bool last)
{
    (void)last;
    for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++)
        GC_do_blocking(do_nothing, arg);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    GC_set_markers_count(1);
    GC_INIT();
    GC_allow_register_threads();
    if (participant_option_is("loop", "call"))
        leader_serve_batches(0, call_native_batch, NULL);
    else
        stop_loop_serve(&(struct stop_loop_ops){thread_main, run, call_native,
                                                GC_stop_world_external,
                                                .resume = GC_start_world_external});
    return 0;
}
