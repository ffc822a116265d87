/* Safepoints: stops of threads that poll or, with polls=0, do not; polls; and native regions. */
#include "harness/participant/stop_loop.h"
#include "subjects/subjects.h"

#include <lull/lull.h>

#include <signal.h>

static lull_world *world;

static lull_mutator *attach(void)
{
    lull_mutator *self = NULL;
    subjects_check(lull_mutator_attach(world, NULL, &self));
    return self;
}

static void live(struct stops_thread *thread)
{
    lull_mutator *self = attach();
    stops_live(thread);
    lull_mutator_detach(self);
}

static void run_polling(struct stops_thread *thread)
{
    lull_mutator *self = lull_mutator_current(world);
    while (stops_work(thread))
        lull_safepoint(self);
}

static void run_deaf(struct stops_thread *thread)
{
    while (stops_work(thread)) {
    }
}

static void natively(void *(*block)(void *arg), void *arg)
{
    lull_native_call(lull_mutator_current(world), block, arg);
}

static void stop(void)
{
    subjects_check(lull_world_stop(world, LULL_FOREVER));
}

static void resume(void)
{
    lull_world_resume(world);
}

static uint64_t disturbances(void)
{
    return lull_counter_read(LULL_COUNTER_WAKEUPS) +
           lull_world_counter_read(world, LULL_WORLD_SIGNALS);
}

void serve_world_stops(void)
{
    bool polls = party_option("polls", 1) != 0;
    lull_world_options options = {.size = sizeof options, .signal = polls ? 0 : SIGURG};
    subjects_check(lull_world_create(&options, &world));
    stops_serve(&(struct stops_world){live, polls ? run_polling : run_deaf, natively, stop, resume,
                                      disturbances});
    subjects_check(lull_world_destroy(world));
}

static void work(void *self, bool last)
{
    (void)self;
    (void)last;
    for (unsigned i = 0; i < PARTY_BATCH; i++)
        bench_work(STOPS_WORK_STEPS);
}

static void work_and_poll(void *self, bool last)
{
    (void)last;
    for (unsigned i = 0; i < PARTY_BATCH; i++) {
        bench_work(STOPS_WORK_STEPS);
        lull_safepoint(self);
    }
}

static void enter_and_leave(void *self, bool last)
{
    (void)last;
    for (unsigned i = 0; i < PARTY_BATCH; i++) {
        lull_native_enter(self);
        lull_native_leave(self);
    }
}

static void *do_nothing(void *arg)
{
    return arg;
}

static void call_natively(void *self, bool last)
{
    (void)last;
    for (unsigned i = 0; i < PARTY_BATCH; i++)
        lull_native_call(self, do_nothing, NULL);
}

void serve_mutator_loop(void)
{
    static const struct {
        const char *name;
        party_round_fn batch;
    } LOOPS[] = {{"work", work},
                 {"poll", work_and_poll},
                 {"region", enter_and_leave},
                 {"call", call_natively}};
    size_t i = 0;
    while (!party_option_is("loop", LOOPS[i].name)) {
        if (++i == BENCH_COUNT(LOOPS))
            party_die("no such loop");
    }
    subjects_check(lull_world_create(NULL, &world));
    lull_mutator *self = attach();
    party_serve_batches(0, LOOPS[i].batch, self);
    lull_mutator_detach(self);
    subjects_check(lull_world_destroy(world));
}
