/* Subjects with many of something: threads that wait on one engine, or objects. */
#include "harness/participant/leader.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/lull.h>

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A waiter is deferred for longer as its wait goes on, so a trial starts when they are this old. */
#define WARM_UP_NS (600 * BENCH_MS)

static lull_engine *engine;
static atomic_bool must_stop;

static int poll_nothing(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    return 0;
}

static void do_nothing(lull_timer *timer, void *arg)
{
    (void)timer;
    (void)arg;
}

static bool is_set(void *flag)
{
    return atomic_load((atomic_bool *)flag);
}

static void *wait_until_stopped(void *unused)
{
    must_succeed(lull_progress_until(engine, is_set, &must_stop, LULL_FOREVER));
    return unused;
}

/* The engine has a timer with a period of `timer-ns`, or else a source that cannot signal. */
static void run_waiters(struct participant_trial *trial, void *arg)
{
    (void)arg;
    must_succeed(lull_engine_create(NULL, &engine));
    const lull_timer_options timer = {
        .size = sizeof timer, .fire = do_nothing, .period_ns = participant_option("timer-ns", 0)};
    const lull_source_options source = {.size = sizeof source, .poll = poll_nothing};
    must_succeed(timer.period_ns != 0 ? lull_timer_add(engine, &timer, NULL)
                                      : lull_source_add(engine, &source, NULL));
    unsigned count = participant_option("waiters", 1);
    pthread_t *threads = bench_allocate(count, sizeof *threads);
    atomic_store(&must_stop, false);
    for (unsigned i = 0; i < count; i++) {
        if (pthread_create(&threads[i], NULL, wait_until_stopped, NULL) != 0)
            participant_die("cannot start %u threads", count);
    }
    bench_sleep_until(bench_now() + WARM_UP_NS);
    uint64_t before = bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    bench_sleep_until(bench_now() + (trial->end - trial->start));
    participant_report(trial, "process", bench_clock(CLOCK_PROCESS_CPUTIME_ID) - before);
    atomic_store(&must_stop, true);
    lull_engine_notify(engine);
    for (unsigned i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    free(threads);
    lull_engine_destroy(engine);
}

void serve_engine_waiters(void)
{
    participant_serve(0, run_waiters, NULL);
}

union object {
    lull_source *source;
    lull_pool *pool;
    lull_world *world;
};

/* Creates `count` objects of one `type`, and then destroys them, the oldest first. */
static void run_growth(struct participant_trial *trial, void *arg)
{
    (void)arg;
    unsigned count = participant_option("count", 1);
    bool are_pools = participant_option_is("type", "pools");
    bool are_worlds = participant_option_is("type", "worlds");
    const lull_source_options source = {.size = sizeof source, .poll = poll_nothing};
    union object *objects = bench_allocate(count, sizeof *objects);
    uint64_t before = bench_clock(CLOCK_PROCESS_CPUTIME_ID);
    for (unsigned i = 0; i < count; i++) {
        if (are_pools)
            must_succeed(lull_pool_create(NULL, &objects[i].pool));
        else if (are_worlds)
            must_succeed(lull_world_create(NULL, &objects[i].world));
        else
            must_succeed(lull_source_add(engine, &source, &objects[i].source));
    }
    must_succeed(lull_progress(engine));
    for (unsigned i = 0; i < count; i++) {
        if (are_pools)
            must_succeed(lull_pool_destroy(objects[i].pool));
        else if (are_worlds)
            must_succeed(lull_world_destroy(objects[i].world));
        else
            lull_source_remove(objects[i].source);
    }
    must_succeed(lull_progress(engine));
    participant_report(trial, "process", bench_clock(CLOCK_PROCESS_CPUTIME_ID) - before);
    free(objects);
}

void serve_growth(void)
{
    must_succeed(lull_engine_create(NULL, &engine));
    participant_serve(0, run_growth, NULL);
    lull_engine_destroy(engine);
}
