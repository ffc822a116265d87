/*
 * Subjects for lull's safepoints. serve_world_stops() stops threads that poll or, with `polls=0`,
 * threads that must be signalled. serve_mutator_loop() times a poll and a native region.
 */
#include "harness/participant/leader.h"
#include "harness/participant/stop_loop.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/lull.h>

#include <signal.h>

static lull_world *world;

static lull_mutator *attach(void)
{
    lull_mutator *self = NULL;
    must_succeed(lull_mutator_attach(world, NULL, &self));
    return self;
}

static void thread_main(struct stop_loop_thread *thread)
{
    lull_mutator *self = attach();
    stop_loop_run_thread(thread);
    lull_mutator_detach(self);
}

static void run_polling(struct stop_loop_thread *thread)
{
    lull_mutator *self = lull_mutator_current(world);
    while (stop_loop_work(thread))
        lull_safepoint(self);
}

static void run_without_polls(struct stop_loop_thread *thread)
{
    while (stop_loop_work(thread)) {
    }
}

static void call_native(void *(*block)(void *arg), void *arg)
{
    lull_native_call(lull_mutator_current(world), block, arg);
}

static void stop(void)
{
    must_succeed(lull_world_stop(world, LULL_FOREVER));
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
    bool polls = participant_option("polls", 1) != 0;
    lull_world_options options = {.size = sizeof options, .signal = polls ? 0 : SIGURG};
    must_succeed(lull_world_create(&options, &world));
    stop_loop_serve(&(struct stop_loop_ops){thread_main, polls ? run_polling : run_without_polls,
                                            call_native, stop, resume, disturbances});
    must_succeed(lull_world_destroy(world));
}

static void work(void *self, bool last)
{
    (void)self;
    (void)last;
    for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++)
        bench_work(STOP_LOOP_WORK_STEPS);
}

static void work_and_poll(void *self, bool last)
{
    (void)last;
    for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++) {
        bench_work(STOP_LOOP_WORK_STEPS);
        lull_safepoint(self);
    }
}

static void enter_and_leave(void *self, bool last)
{
    (void)last;
    for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++) {
        lull_native_enter(self);
        lull_native_leave(self);
    }
}

static void *do_nothing(void *arg)
{
    return arg;
}

static void call_native_batch(void *self, bool last)
{
    (void)last;
    for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++)
        lull_native_call(self, do_nothing, NULL);
}

void serve_mutator_loop(void)
{
    static const struct {
        const char *name;
        leader_round_fn batch;
    } LOOPS[] = {{"work", work},
                 {"poll", work_and_poll},
                 {"region", enter_and_leave},
                 {"call", call_native_batch}};
    size_t i = 0;
    while (!participant_option_is("loop", LOOPS[i].name)) {
        if (++i == BENCH_COUNT(LOOPS))
            participant_die("no such loop");
    }
    must_succeed(lull_world_create(NULL, &world));
    lull_mutator *self = attach();
    leader_serve_batches(0, LOOPS[i].batch, self);
    lull_mutator_detach(self);
    must_succeed(lull_world_destroy(world));
}
