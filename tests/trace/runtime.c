/*
 * A small runtime for the tests to trace, which uses only the public API. It computes while a pool
 * runs "compile" and "tidy" tasks, and then stops the world while one thread is slow to poll. Its
 * argument is the CPU time of one compile task, in microseconds.
 */
#include "support/support.h"

#include "sys/futex.h"

#include <lull/lull.h>

#include <stdio.h>
#include <stdlib.h>

enum {
    TASKS_OF_A_KIND = 12,
    STOPS = 10
};

static uint64_t compile_ns;
static atomic_uint tasks_run;
static lull_world *world;
static atomic_uint attached;
static atomic_uint stops_answered;
static atomic_bool done;

static void compute(uint64_t ns, lull_task *task)
{
    uint64_t end = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) + ns;
    while (lull_read_clock(CLOCK_THREAD_CPUTIME_ID) < end) {
        CHECK(task == NULL || lull_task_checkpoint(task) == 0);
    }
}

static void compile(lull_task *task, void *unused)
{
    (void)unused;
    lull_task_report_memory(task, compile_ns);
    compute(compile_ns, task);
    tasks_run++;
}

static void tidy(lull_task *task, void *unused)
{
    (void)unused;
    compute(TEST_MS, task);
    tasks_run++;
}

static void compute_beside_pool(void)
{
    lull_pool *pool = NULL;
    CHECK(lull_pool_create(&(lull_pool_options){sizeof(lull_pool_options), .max_workers = 2},
                           &pool) == 0);
    for (unsigned index = 0; index < 2 * TASKS_OF_A_KIND; index++) {
        char name[sizeof "Größe.method(4294967295)"];
        (void)snprintf(name, sizeof name, "Größe.method(%u)", index / 2);
        lull_task_options options = {.size = sizeof options, .run = tidy, .kind = "tidy"};
        if (index % 2 == 0) {
            options = (lull_task_options){sizeof options, compile, .kind = "compile", .name = name,
                                          .weight = 3};
        }
        CHECK(lull_pool_submit(pool, &options, NULL) == 0);
    }
    while (tasks_run < 2 * TASKS_OF_A_KIND) {
        compute(TEST_MS, NULL);
    }
    CHECK(lull_pool_drain(pool, LULL_FOREVER) == 0 && lull_pool_destroy(pool) == 0);
}

static bool is_requested(const lull_mutator *self)
{
    return __atomic_load_n((const uint32_t *)(const void *)self, __ATOMIC_RELAXED) != 0;
}

/* Thread 0 reaches each safepoint 2 ms late, and thread 1 stays in native code. */
static void mutate(void *unused, unsigned index)
{
    lull_mutator *self = NULL;
    pthread_setname_np(pthread_self(), index == 0 ? "laggard" : "sleeper");
    CHECK(lull_mutator_attach(world, unused, &self) == 0);
    if (index != 0) {
        lull_native_enter(self);
    }
    attached++;
    while (!done) {
        bool must_answer = index == 0 && is_requested(self);
        test_sleep(must_answer ? 2 * TEST_MS : 100 * TEST_US);
        if (must_answer) {
            lull_safepoint(self);
            stops_answered++;
        }
    }
    if (index != 0) {
        lull_native_leave(self);
    }
    lull_mutator_detach(self);
}

static void stop_the_world(void)
{
    CHECK(lull_world_create(NULL, &world) == 0);
    struct test_team *team = test_team_start(2, mutate, NULL);
    test_await(&attached, 2);
    for (unsigned stop = 1; stop <= STOPS; stop++) {
        CHECK(lull_world_stop(world, LULL_FOREVER) == 0);
        lull_world_resume(world);
        test_await(&stops_answered, stop);
    }
    done = true;
    test_team_join(team);
    CHECK(lull_world_destroy(world) == 0);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    compile_ns = strtoull(argv[1], NULL, 10) * TEST_US;
    compute_beside_pool();
    stop_the_world();
    return EXIT_SUCCESS;
}
