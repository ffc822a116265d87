/* Boehm GC's stops, which signal every thread; or with loop=call, its native regions. */
#include "harness/participant/stop_loop.h"

#define GC_THREADS
#include <gc.h>

static void live(struct stops_thread *thread)
{
    struct GC_stack_base base;
    if (GC_get_stack_base(&base) != GC_SUCCESS || GC_register_my_thread(&base) != GC_SUCCESS)
        party_die("cannot register a thread with the collector");
    stops_live(thread);
    GC_unregister_my_thread();
}

static void run(struct stops_thread *thread)
{
    while (stops_work(thread)) {
    }
}

static void natively(void *(*block)(void *arg), void *arg)
{
    GC_do_blocking(block, arg);
}

static void *do_nothing(void *arg)
{
    return arg;
}

static void call_natively(void *arg, bool last)
{
    (void)last;
    for (unsigned i = 0; i < PARTY_BATCH; i++)
        GC_do_blocking(do_nothing, arg);
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    GC_set_markers_count(1);
    GC_INIT();
    GC_allow_register_threads();
    if (party_option_is("loop", "call"))
        party_serve_batches(0, call_natively, NULL);
    else
        stops_serve(&(struct stops_world){live, run, natively, GC_stop_world_external,
                                          .resume = GC_start_world_external});
    return 0;
}
