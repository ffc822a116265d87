/* When workers start and exit, what they inherit, their hooks, and failures of system calls. */
#include "fixture.h"

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#define UNTHROTTLED .share_percent = 100

static atomic_int calls_before_failure = -1;
static atomic_bool refuses_threads;

static bool must_fail(void)
{
    return atomic_load(&calls_before_failure) >= 0 &&
           atomic_fetch_sub(&calls_before_failure, 1) == 0;
}

TEST_WRAP(void *, malloc, (size_t size))
{
    return must_fail() ? NULL : TEST_REAL(malloc)(size);
}

TEST_WRAP(void *, calloc, (size_t count, size_t size))
{
    return must_fail() ? NULL : TEST_REAL(calloc)(count, size);
}

TEST_WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    return must_fail() ? NULL : TEST_REAL(aligned_alloc)(alignment, size);
}

TEST_WRAP(void *, reallocarray, (void *old, size_t count, size_t size))
{
    return must_fail() ? NULL : TEST_REAL(reallocarray)(old, count, size);
}

TEST_WRAP(int, pthread_create,
          (pthread_t * id, const pthread_attr_t *attributes, void *(*run)(void *), void *arg))
{
    return atomic_load(&refuses_threads) ? EAGAIN
                                         : TEST_REAL(pthread_create)(id, attributes, run, arg);
}

static void finish(lull_pool *pool, struct latch *latch)
{
    atomic_store(&latch->open, 1);
    CHECK(lull_pool_drain(pool, LULL_FOREVER) == 0);
    CHECK(lull_pool_destroy(pool) == 0);
}

/* Checks the number of workers after several samples, any of which could have started another. */
static void check_settles_at(lull_pool *pool, const struct latch *latch, unsigned workers)
{
    test_await(&latch->arrived, workers);
    for (unsigned count = 0; count < 2; count++) {
        await_counter(pool, LULL_POOL_SAMPLING_NS,
                      lull_pool_counter_read(pool, LULL_POOL_SAMPLING_NS) + 1);
    }
    CHECK(lull_pool_counter_read(pool, LULL_POOL_WORKERS) == workers);
    CHECK(atomic_load(&latch->arrived) == workers);
}

static void workers_start_as_the_weight_grows_and_retire_when_idle(void **state)
{
    (void)state;
    lull_pool *pool =
        CREATE_POOL(UNTHROTTLED, .max_workers = 3, .worker_weight = 10, .idle_ns = TEST_MS);
    assert_int_equal(lull_pool_counter_read(pool, LULL_POOL_WORKERS), 0);
    for (unsigned round = 0; round < 2; round++) {
        static const unsigned steps[][2] = {{4, 1}, {6, 1}, {1, 2}, {9, 2}, {100, 3}};
        struct latch latch = {0};
        for (size_t index = 0; index < TEST_COUNT(steps); index++) {
            SUBMIT(pool, .run = run_latch, .arg = &latch, .weight = steps[index][0]);
            check_settles_at(pool, &latch, steps[index][1]);
        }
        atomic_store(&latch.open, 1);
        assert_int_equal(lull_pool_drain(pool, LULL_FOREVER), 0);
        await_counter_falls(pool, LULL_POOL_WORKERS, 0);
    }
    assert_int_equal(lull_pool_destroy(pool), 0);
}

static void the_default_limit_follows_the_quota_as_it_changes(void **state)
{
    (void)state;
    unsigned cpus = lull_usable_cpus();
    test_sysroot_write("proc/self/cgroup", "0::/\n");
    test_sysroot_write("proc/self/mountinfo", "1 1 0:1 / /cgroup rw - cgroup2 cgroup2 rw\n");
    test_sysroot_write("cgroup/cpu.max", "50000 100000\n");
    lull_pool *pool = CREATE_POOL(UNTHROTTLED);
    struct latch latch = {0};
    for (unsigned count = 0; count <= cpus; count++) {
        SUBMIT(pool, .run = run_latch, .arg = &latch);
    }
    check_settles_at(pool, &latch, 1);
    test_sysroot_write("cgroup/cpu.max", "max 100000\n");
    check_settles_at(pool, &latch, cpus);
    finish(pool, &latch);
}

static void check_one_cpu_gives_one_worker(void *arg)
{
    (void)arg;
    pin_to_one_cpu();
    lull_pool *pool = CREATE_POOL(UNTHROTTLED);
    struct latch latch = {0};
    SUBMIT(pool, .run = run_latch, .arg = &latch);
    SUBMIT(pool, .run = run_latch, .arg = &latch);
    check_settles_at(pool, &latch, 1);
    finish(pool, &latch);
}

static void the_default_limit_follows_the_affinity_mask(void **state)
{
    (void)state;
    test_in_child(check_one_cpu_gives_one_worker, NULL);
}

struct setup {
    lull_pool *pool;
    int nice;
    int policy;
    cpu_set_t cpus;
    sigset_t blocked;
    size_t stack_size;
    char name[16];
};

static void read_setup(lull_task *task, void *arg)
{
    (void)task;
    struct setup *setup = arg;
    setup->nice = getpriority(PRIO_PROCESS, 0);
    setup->policy = sched_getscheduler(0);
    CHECK(sched_getaffinity(0, sizeof setup->cpus, &setup->cpus) == 0);
    pthread_sigmask(SIG_SETMASK, NULL, &setup->blocked);
    pthread_attr_t attributes;
    CHECK(pthread_getattr_np(pthread_self(), &attributes) == 0);
    pthread_attr_getstacksize(&attributes, &setup->stack_size);
    pthread_attr_destroy(&attributes);
    pthread_getname_np(pthread_self(), setup->name, sizeof setup->name);
}

/* An unprivileged worker that inherited these settings could not undo them. */
static void *submit_with_unusual_settings(void *arg)
{
    struct setup *setup = arg;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    sigaddset(&signals, SIGSEGV);
    pthread_sigmask(SIG_SETMASK, &signals, NULL);
    pin_to_one_cpu();
    CHECK(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 5) == 0);
    CHECK(pthread_setschedparam(pthread_self(), SCHED_BATCH, &(struct sched_param){0}) == 0);
    SUBMIT(setup->pool, .run = read_setup, .arg = setup);
    return NULL;
}

static struct setup find_workers_setup(lull_pool *pool)
{
    struct setup setup = {.pool = pool};
    test_thread_join(test_thread_start(submit_with_unusual_settings, &setup));
    finish(pool, &(struct latch){0});
    return setup;
}

static void workers_inherit_nothing_from_the_submitter(void **state)
{
    (void)state;
    struct setup own = {0};
    read_setup(NULL, &own);
    struct setup setup = find_workers_setup(CREATE_POOL(.name = NULL));
    assert_true(setup.nice == own.nice && setup.policy == own.policy);
    assert_true(CPU_EQUAL(&setup.cpus, &own.cpus));
    assert_true(sigismember(&setup.blocked, SIGINT) && !sigismember(&setup.blocked, SIGSEGV));
    assert_string_equal(setup.name, "lull-pool-0");
}

static void workers_get_the_settings_of_the_options(void **state)
{
    (void)state;
    const size_t stack_size = (size_t)37 << 20;
    int nice = getpriority(PRIO_PROCESS, 0);
    int cpu = sched_getcpu();
    struct setup setup = find_workers_setup(
        CREATE_POOL(.name = "compiler threads", .nice = 2, .stack_size = stack_size, .cpus = &cpu,
                    .cpu_count = 1, .signals = (const int[]){SIGUSR2}, .signal_count = 1));
    assert_int_equal(setup.nice, nice < 18 ? nice + 2 : 19);
    assert_int_equal(getpriority(PRIO_PROCESS, 0), nice);
    assert_true(CPU_COUNT(&setup.cpus) == 1 && CPU_ISSET((size_t)cpu, &setup.cpus));
    assert_true(sigismember(&setup.blocked, SIGUSR1) && !sigismember(&setup.blocked, SIGUSR2));
    assert_true(setup.stack_size >= stack_size);
    assert_string_equal(setup.name, "compiler t-0");
}

enum {
    HOOKED_WORKERS = 3
};

static _Thread_local enum {
    DETACHED,
    ACTIVE,
    PAUSED
} phase;

struct hooks {
    lull_pool *pool;
    lull_task *first;
    atomic_uint is_live[HOOKED_WORKERS + 64];
    atomic_uint starts;
    atomic_uint stops;
    atomic_uint pauses;
};

static void on_start(unsigned worker, void *arg)
{
    struct hooks *hooks = arg;
    CHECK(phase == DETACHED && atomic_exchange(&hooks->is_live[worker], 1) == 0);
    phase = ACTIVE;
    atomic_fetch_add(&hooks->starts, 1);
}

static void on_stop(unsigned worker, void *arg)
{
    struct hooks *hooks = arg;
    CHECK(phase == ACTIVE && atomic_exchange(&hooks->is_live[worker], 0) == 1);
    phase = DETACHED;
    atomic_fetch_add(&hooks->stops, 1);
}

static void on_pause(unsigned worker, void *arg)
{
    struct hooks *hooks = arg;
    CHECK(phase == ACTIVE && atomic_load(&hooks->is_live[worker]) == 1);
    /* This would deadlock if the hook ran under the pool's lock. */
    CHECK(lull_pool_counter_read(hooks->pool, LULL_POOL_WORKERS) != 0);
    /* A hook's wait succeeds if it is already over, and never blocks. */
    int result = lull_pool_drain(hooks->pool, LULL_FOREVER);
    CHECK(result == 0 || result == -EDEADLK);
    result = lull_task_wait(hooks->first, DISTANT);
    CHECK(result == 0 || result == -EDEADLK);
    phase = PAUSED;
    atomic_fetch_add(&hooks->pauses, 1);
}

static void on_resume(unsigned worker, void *arg)
{
    (void)worker;
    (void)arg;
    CHECK(phase == PAUSED);
    phase = ACTIVE;
}

static void check_active(lull_task *task, void *arg)
{
    (void)arg;
    lull_task_checkpoint(task);
    CHECK(phase == ACTIVE);
}

static void hooks_come_in_pairs_around_every_task(void **state)
{
    (void)state;
    struct hooks hooks = {0};
    hooks.pool = CREATE_POOL(.max_workers = HOOKED_WORKERS, .idle_ns = 50 * TEST_US, .arg = &hooks,
                             .on_start = on_start, .on_stop = on_stop, .on_pause = on_pause,
                             .on_resume = on_resume);
    assert_int_equal(lull_pool_submit(hooks.pool, TASK(.run = check_active), &hooks.first), 0);
    uint64_t random = test_seed(0);
    while (atomic_load(&hooks.stops) < 20) {
        SUBMIT(hooks.pool, .run = check_active);
        /* Having hooks implies LULL_POOL_WORKERS_ONLY, so this thread must not run the task. */
        lull_task *task = SUBMIT_WITH_HANDLE(hooks.pool, .run = check_active);
        assert_int_equal(lull_task_wait(task, LULL_FOREVER), 0);
        lull_task_release(task);
        if (test_below(&random, 4) == 0) {
            await_counter_falls(hooks.pool, LULL_POOL_WORKERS, 0);
        }
        test_sleep(test_below(&random, 300 * TEST_US));
    }
    assert_int_equal(lull_pool_destroy(hooks.pool), 0);
    lull_task_release(hooks.first);
    assert_true(hooks.starts == hooks.stops && hooks.pauses >= 20);
}

static void an_idle_pool_stops_sampling(void **state)
{
    (void)state;
    lull_pool *pool = CREATE_POOL(.idle_ns = LULL_FOREVER);
    atomic_uint count = 0;
    SUBMIT(pool, .run = run_count, .arg = &count);
    await_counter(pool, LULL_POOL_SAMPLING_NS, 1);
    uint64_t sleeps = 0;
    do {
        sleeps = lull_counter_read(LULL_COUNTER_SLEEPS);
        test_sleep(250 * TEST_MS);
    } while (sleeps != lull_counter_read(LULL_COUNTER_SLEEPS));
    assert_int_equal(lull_pool_counter_read(pool, LULL_POOL_WORKERS), 1);
    finish(pool, &(struct latch){0});
}

static void a_failed_thread_start_is_retried(void **state)
{
    (void)state;
    lull_pool *pool = NULL;
    atomic_store(&refuses_threads, true);
    CHECK_ERROR(lull_pool_create(NULL, &pool), -EAGAIN, "cannot start");
    for (unsigned recovers = 0; recovers < 2; recovers++) {
        atomic_store(&refuses_threads, false);
        assert_int_equal(lull_pool_create(NULL, &pool), 0);
        atomic_store(&refuses_threads, true);
        atomic_uint ended = 0;
        SUBMIT(pool, .run = run_count, .cancelled = run_count, .arg = &ended);
        await_counter(pool, LULL_POOL_FAILED_STARTS, 2);
        if (recovers) {
            atomic_store(&refuses_threads, false);
            test_await(&ended, 1);
        }
        assert_int_equal(lull_pool_destroy(pool), 0);
        assert_int_equal(ended, 1);
    }
}

static void each_allocation_may_fail(void **state)
{
    (void)state;
    bool has_failed = true;
    for (int calls = 0; has_failed; calls++) {
        atomic_store(&calls_before_failure, calls);
        lull_pool *pool = NULL;
        atomic_uint ran = 0;
        int result = lull_pool_create(NULL, &pool);
        if (result == 0) {
            result = lull_pool_submit(pool, TASK(.run = run_count, .arg = &ran), NULL);
            finish(pool, &(struct latch){0});
        }
        has_failed = atomic_exchange(&calls_before_failure, -1) < 0;
        assert_true(result == 0 ? ran == 1 : result == -ENOMEM && ran == 0 && has_failed);
    }
}

#define CHECK_REFUSED(word, ...)                                                                   \
    CHECK_ERROR(lull_pool_create(                                                                  \
                    &(lull_pool_options){.size = sizeof(lull_pool_options), __VA_ARGS__}, &pool),  \
                -EINVAL, word)

static void check_nice_needs_privilege(void *arg)
{
    (void)arg;
    const uid_t nobody = 65534;
    CHECK(setrlimit(RLIMIT_NICE, &(struct rlimit){0, 0}) == 0);
    CHECK(geteuid() != 0 || setuid(nobody) == 0 || errno == EINVAL);
    lull_pool *pool = NULL;
    lull_pool_options options = {.size = sizeof options, .nice = -1};
    CHECK(lull_pool_create(&options, &pool) == -EACCES);
    CHECK(strstr(lull_last_error(), "`nice` of -1") != NULL);
}

static void bad_options_are_named(void **state)
{
    (void)state;
    lull_pool *pool = NULL;
    CHECK_REFUSED("max_workers", .max_workers = 4097);
    CHECK_REFUSED("share_percent", .share_percent = 101);
    CHECK_REFUSED("queue_capacity", .queue_capacity = SIZE_MAX);
    CHECK_REFUSED("flag 0x2", .flags = 3);
    CHECK_REFUSED("nice", .nice = 40);
    CHECK_REFUSED("stack_size", .stack_size = 100);
    CHECK_REFUSED("stack_size", .stack_size = SIZE_MAX / 2);
    CHECK_REFUSED("no `cpus`", .cpu_count = 1);
    CHECK_REFUSED("CPU -1", .cpus = (const int[]){-1}, .cpu_count = 1);
    CHECK_REFUSED("none of its CPUs", .cpus = (const int[]){8191}, .cpu_count = 1);
    CHECK_REFUSED("no `signals`", .signal_count = 1);
    CHECK_REFUSED("signal 1000", .signals = (const int[]){1000}, .signal_count = 1);
    CHECK_ERROR(lull_pool_create(NULL, NULL), -EINVAL, "`out`");
    test_setenv("LULL_WAIT", "sometimes");
    CHECK_REFUSED("LULL_WAIT", .flags = 0);
    test_setenv("LULL_WAIT", NULL);
    assert_null(pool);
    test_in_child(check_nice_needs_privilege, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_start_as_the_weight_grows_and_retire_when_idle),
        TEST_WITH_SYSROOT(the_default_limit_follows_the_quota_as_it_changes),
        cmocka_unit_test(the_default_limit_follows_the_affinity_mask),
        cmocka_unit_test(workers_inherit_nothing_from_the_submitter),
        cmocka_unit_test(workers_get_the_settings_of_the_options),
        cmocka_unit_test(hooks_come_in_pairs_around_every_task),
        cmocka_unit_test(an_idle_pool_stops_sampling),
        cmocka_unit_test(a_failed_thread_start_is_retried),
        cmocka_unit_test(each_allocation_may_fail),
        cmocka_unit_test(bad_options_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
