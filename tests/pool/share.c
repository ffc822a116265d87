/*
 * The real budget on the real scheduler. Each test confines itself to one CPU, so the application
 * waits whatever else the machine is doing, and compares CPU times, which no load changes.
 */
#include "fixture.h"

#include "sys/thread.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#define MEASURE_NS (400 * TEST_MS)

enum {
    MANY_THREADS = TEST_UNDER_TSAN ? 50 : 1000
};

static lull_pool *pool;
static struct busy_task busy_tasks[2];

static void compute_until_throttled(void)
{
    while (!lull_pool_is_throttled(pool)) {
        compute(TEST_MS);
    }
}

/* Returns the workers' percentage of the CPU time while this thread computes for `ns`. */
static uint64_t measure_share(uint64_t ns)
{
    uint64_t before = lull_pool_counter_read(pool, LULL_POOL_WORKER_NS);
    compute(ns);
    uint64_t workers = lull_pool_counter_read(pool, LULL_POOL_WORKER_NS) - before;
    return 100 * workers / (workers + ns);
}

/* The tolerance allows for a supervisor that is kept waiting. Unthrottled workers would get 67%. */
static void check_share(unsigned percent, uint64_t ns)
{
    compute_until_throttled();
    compute(ns / 4);
    uint64_t share = measure_share(ns);
    if (share < percent / 2 || share > percent + 12) {
        print_error("the workers got %u%%, not %u%%\n", (unsigned)share, percent);
    }
    CHECK(share >= percent / 2 && share <= percent + 12);
}

static void start_busy_tasks(unsigned percent)
{
    pin_to_one_cpu();
    pool = CREATE_POOL(.max_workers = 2, .share_percent = percent);
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[0]);
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[1]);
}

static void share_then_idle(void *percent)
{
    /* Drop any privilege, to show that the pool needs none. */
    const uid_t nobody = 65534;
    CHECK(geteuid() != 0 || setuid(nobody) == 0 || errno == EINVAL);
    unsigned share = *(const unsigned *)percent;
    start_busy_tasks(share);
    check_share(share != 0 ? share : 25, MEASURE_NS);
    CHECK(lull_pool_counter_read(pool, LULL_POOL_THROTTLED_NS) != 0);
    /* The same tasks go on, and the application now sleeps. */
    for (uint64_t pauses = 0; pauses != lull_pool_counter_read(pool, LULL_POOL_PAUSES);) {
        pauses = lull_pool_counter_read(pool, LULL_POOL_PAUSES);
        test_sleep(300 * TEST_MS);
    }
    await_throttled(pool, false);
    await_rounds(&busy_tasks[0]);
    await_rounds(&busy_tasks[1]);
    CHECK(lull_pool_destroy(pool) == 0);
}

static void workers_get_their_share_and_then_a_free_cpu(void **state)
{
    (void)state;
    test_in_child(share_then_idle, &(unsigned){0});
    test_in_child(share_then_idle, &(unsigned){10});
}

static void run_without_checkpoint(lull_task *task, void *arg)
{
    (void)task;
    compute(30 * TEST_MS);
    lull_pool_submit(pool, TASK(.run = run_without_checkpoint, .arg = arg), NULL);
}

static void share_without_checkpoints(void *arg)
{
    (void)arg;
    pin_to_one_cpu();
    pool = CREATE_POOL(.max_workers = 1);
    SUBMIT(pool, .run = run_without_checkpoint);
    check_share(25, MEASURE_NS);
    CHECK(lull_pool_destroy(pool) == 0);
}

static void a_task_that_never_pauses_is_charged_afterwards(void **state)
{
    (void)state;
    test_in_child(share_without_checkpoints, NULL);
}

static void spin_for_ever(void *arg)
{
    (void)arg;
    for (;;) {
        compute(TEST_SECOND);
    }
}

/* The workers may use every CPU, and only a foreign process competes with the application. */
static void share_beside_foreign_load(void *arg)
{
    (void)arg;
    cpu_set_t all;
    CHECK(sched_getaffinity(0, sizeof all, &all) == 0);
    pin_to_one_cpu();
    pid_t foreign_process = test_fork(spin_for_ever, NULL);
    int cpus[CPU_SETSIZE];
    size_t count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET((size_t)cpu, &all)) {
            cpus[count++] = cpu;
        }
    }
    pool = CREATE_POOL(.cpus = cpus, .cpu_count = count, .max_workers = 2);
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[0]);
    check_share(25, MEASURE_NS);
    CHECK(kill(foreign_process, SIGKILL) == 0 &&
          waitpid(foreign_process, NULL, 0) == foreign_process);
    CHECK(lull_pool_destroy(pool) == 0);
}

static void it_does_not_matter_who_takes_the_cpu(void **state)
{
    (void)state;
    test_in_child(share_beside_foreign_load, NULL);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void loop_under_lock(lull_task *task, void *arg)
{
    pthread_mutex_lock(&mutex);
    struct busy_task *busy = arg;
    atomic_fetch_add(&busy->rounds, 1);
    while (atomic_load(&busy->done) == 0) {
        lull_task_checkpoint(task);
    }
    pthread_mutex_unlock(&mutex);
}

static void wait_for_a_paused_workers_lock(void *arg)
{
    (void)arg;
    pin_to_one_cpu();
    pool = CREATE_POOL(.max_workers = 1, .share_percent = 1);
    SUBMIT(pool, .run = loop_under_lock, .arg = &busy_tasks[0]);
    test_await(&busy_tasks[0].rounds, 1);
    while (lull_pool_counter_read(pool, LULL_POOL_PAUSES) == 0) {
        compute(TEST_MS);
    }
    /*
     * A sleeping application earns the worker no credit, so the pause ends only if the budget sees
     * that the application is idle.
     */
    atomic_store(&busy_tasks[0].done, 1);
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    CHECK(lull_pool_destroy(pool) == 0);
}

static void a_paused_worker_does_not_stall_the_thread_that_needs_its_lock(void **state)
{
    (void)state;
    test_in_child(wait_for_a_paused_workers_lock, NULL);
}

static void work_past_blocked_workers(void *arg)
{
    (void)arg;
    pin_to_one_cpu();
    pool = CREATE_POOL(.max_workers = 4);
    struct latch latch = {0};
    occupy(pool, &latch, 3);
    compute_until_throttled();
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[0]);
    check_share(25, MEASURE_NS);
    CHECK(atomic_load(&busy_tasks[0].rounds) != 0);
    atomic_store(&latch.open, 1);
    CHECK(lull_pool_destroy(pool) == 0);
}

static void blocked_workers_neither_use_the_share_nor_enlarge_it(void **state)
{
    (void)state;
    test_in_child(work_past_blocked_workers, NULL);
}

static void run_awaited_tasks(void *arg)
{
    (void)arg;
    pin_to_one_cpu();
    pid_t foreign_process = test_fork(spin_for_ever, NULL);
    pool = CREATE_POOL(.max_workers = 1, .share_percent = 5, .flags = LULL_POOL_WORKERS_ONLY);
    atomic_uint awaited = 0;
    atomic_uint others = 0;
    for (unsigned round = 0; round < 3; round++) {
        SUBMIT(pool, .run = run_count, .arg = &others);
        for (uint64_t end = lull_now() + 200 * TEST_MS;
             lull_now() < end || atomic_load(&others) == round;) {
            lull_task *task = SUBMIT_WITH_HANDLE(pool, .run = run_count, .arg = &awaited);
            CHECK(lull_task_wait(task, LULL_FOREVER) == 0);
            lull_task_release(task);
        }
    }
    CHECK(kill(foreign_process, SIGKILL) == 0 &&
          waitpid(foreign_process, NULL, 0) == foreign_process);
    CHECK(lull_pool_destroy(pool) == 0);
}

static void waking_for_awaited_tasks_does_not_use_up_the_share(void **state)
{
    (void)state;
    test_in_child(run_awaited_tasks, NULL);
}

static void sleep_at_barrier(void *barrier, unsigned index)
{
    (void)index;
    pthread_barrier_wait(barrier);
}

static atomic_int new_thread;
static atomic_bool new_thread_is_tracked;

TEST_WRAP(uint64_t, lull_scheduler_run_delay_ns, (pid_t thread))
{
    if (thread == atomic_load(&new_thread)) {
        atomic_store(&new_thread_is_tracked, true);
    }
    return TEST_REAL(lull_scheduler_run_delay_ns)(thread);
}

static void *become_busy(void *arg)
{
    /* With so many threads, the sampler's scans are a second or more apart. */
    atomic_store(&new_thread, lull_thread_id());
    while (!atomic_load(&new_thread_is_tracked)) {
        compute(TEST_MS);
    }
    check_share(25, MEASURE_NS);
    return arg;
}

static void find_a_busy_thread_among_many(void *arg)
{
    (void)arg;
    pthread_barrier_t barrier;
    pthread_barrier_init(&barrier, NULL, MANY_THREADS + 1);
    struct test_team *team = test_team_start(MANY_THREADS, sleep_at_barrier, &barrier);
    start_busy_tasks(25);
    await_rounds(&busy_tasks[1]);
    test_thread_join(test_thread_start(become_busy, NULL));
    CHECK(lull_pool_destroy(pool) == 0);
    pthread_barrier_wait(&barrier);
    test_team_join(team);
}

static void threads_need_no_registration(void **state)
{
    (void)state;
    test_in_child(find_a_busy_thread_among_many, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_get_their_share_and_then_a_free_cpu),
        cmocka_unit_test(a_task_that_never_pauses_is_charged_afterwards),
        cmocka_unit_test(it_does_not_matter_who_takes_the_cpu),
        cmocka_unit_test(a_paused_worker_does_not_stall_the_thread_that_needs_its_lock),
        cmocka_unit_test(blocked_workers_neither_use_the_share_nor_enlarge_it),
        cmocka_unit_test(waking_for_awaited_tasks_does_not_use_up_the_share),
        cmocka_unit_test(threads_need_no_registration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
