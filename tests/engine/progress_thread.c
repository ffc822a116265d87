/* The progress thread: starting and stopping it, its attributes, poll modes, and its errors. */
#include "engine/stream.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

static const unsigned modes[] = {LULL_SOURCE_SERIALIZED, LULL_SOURCE_EXCLUSIVE,
                                 LULL_SOURCE_THREAD_SAFE | LULL_SOURCE_UNSERIALIZED};

static void run_each_mode(unsigned waiters,
                          void (*disturb)(struct stream *stream, uint64_t *random))
{
    CHECK(lull_progress_thread_start(engine, NULL) == 0);
    for (size_t mode = 0; mode < TEST_COUNT(modes); mode++) {
        struct stream stream = {.waiters = waiters, .length_ns = 50 * TEST_MS, .disturb = disturb};
        stream_use_signalling_kinds(&stream, modes[mode]);
        stream_run(&stream);
    }
    CHECK(lull_progress_thread_stop(engine) == 0);
}

static void it_serves_alone_or_beside_waiters(void **state)
{
    (void)state;
    run_each_mode(0, NULL);
    run_each_mode(3, NULL);
}

static void it_takes_over_when_the_application_leaves(void **state)
{
    (void)state;
    run_each_mode(0, stream_poll_once);
    run_each_mode(0, stream_wait_briefly);
}

static void restart(struct stream *stream, uint64_t *random)
{
    (void)stream;
    CHECK(lull_progress_thread_stop(engine) == 0);
    test_random_pause(random);
    CHECK(lull_progress_thread_start(engine, NULL) == 0);
}

static void restarting_under_traffic_loses_nothing(void **state)
{
    (void)state;
    run_each_mode(0, restart);
    run_each_mode(2, restart);
}

static void an_engine_has_at_most_one(void **state)
{
    (void)state;
    assert_int_equal(lull_progress_thread_stop(engine), 0);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    CHECK_ERROR(lull_progress_thread_start(engine, NULL), -EALREADY, "progress thread");
}

struct thread_attributes {
    char name[16];
    cpu_set_t cpus;
    sigset_t blocked;
    atomic_uint recorded;
};

static void record_attributes(void *arg)
{
    struct thread_attributes *attributes = arg;
    CHECK(pthread_getname_np(pthread_self(), attributes->name, sizeof attributes->name) == 0);
    CHECK(sched_getaffinity(0, sizeof attributes->cpus, &attributes->cpus) == 0);
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &attributes->blocked) == 0);
    count_call(&attributes->recorded);
}

static void read_attributes(const lull_progress_thread_options *options,
                            struct thread_attributes *attributes)
{
    CHECK(lull_engine_post(engine, record_attributes, attributes) == 0);
    CHECK(lull_progress_thread_start(engine, options) == 0);
    test_await(&attributes->recorded, 1);
    CHECK(lull_progress_thread_stop(engine) == 0);
}

static void read_attributes_from_a_pinned_thread(void *attributes, unsigned index)
{
    (void)index;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
    read_attributes(NULL, attributes);
    sigset_t blocked;
    CHECK(pthread_sigmask(SIG_BLOCK, NULL, &blocked) == 0 && !sigismember(&blocked, SIGINT));
}

static void it_inherits_neither_pinning_nor_signals(void **state)
{
    (void)state;
    struct thread_attributes attributes = {0};
    test_team_run(1, read_attributes_from_a_pinned_thread, &attributes);
    cpu_set_t main_cpus;
    assert_int_equal(sched_getaffinity(0, sizeof main_cpus, &main_cpus), 0);
    assert_true(CPU_EQUAL(&attributes.cpus, &main_cpus));
    assert_string_equal(attributes.name, "lull-progress");
    const int asynchronous[] = {SIGINT, SIGTERM, SIGALRM, SIGCHLD, SIGUSR1, SIGPROF, SIGRTMIN + 1};
    for (size_t index = 0; index < TEST_COUNT(asynchronous); index++) {
        assert_true(sigismember(&attributes.blocked, asynchronous[index]));
    }
    assert_false(sigismember(&attributes.blocked, SIGSEGV));
}

static void it_can_be_named_and_pinned(void **state)
{
    (void)state;
    int cpu = sched_getcpu();
    lull_progress_thread_options options = {.size = sizeof options,
                                            .name = "a name of %s that is too long",
                                            .cpus = &cpu,
                                            .cpu_count = 1};
    struct thread_attributes attributes = {0};
    read_attributes(&options, &attributes);
    assert_string_equal(attributes.name, "a name of %s th");
    assert_int_equal(CPU_COUNT(&attributes.cpus), 1);
    assert_true(CPU_ISSET((size_t)cpu, &attributes.cpus));

    const int absent[] = {-1, 1023, INT32_MAX};
    for (size_t index = 0; index < TEST_COUNT(absent); index++) {
        options.cpus = &absent[index];
        CHECK_ERROR(lull_progress_thread_start(engine, &options), -EINVAL, "CPU");
    }
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
}

static _Thread_local unsigned polls_here;

static int count_polls_here(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    polls_here++;
    return 0;
}

static void only_it_polls_an_exclusive_source(void **state)
{
    (void)state;
    add_source((lull_source_options){.poll = count_polls_here, .flags = LULL_SOURCE_EXCLUSIVE});
    polls_here = 0;
    full_pass();
    assert_int_equal(polls_here, 1);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    full_pass();
    assert_int_equal(lull_progress_until(engine, test_never, NULL, lull_now() + 5 * TEST_MS),
                     -ETIMEDOUT);
    assert_int_equal(polls_here, 1);
    assert_int_equal(lull_progress_thread_stop(engine), 0);
    full_pass();
    assert_int_equal(polls_here, 2);
}

static void sleepers_take_over_an_exclusive_source_when_it_stops(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < QUEUE_KINDS; kind++) {
        struct queue queue = {.kind = (enum queue_kind)kind, .flags = LULL_SOURCE_EXCLUSIVE};
        queue_add(&queue);
        assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
        struct test_team *team = start_waiters(2, &queue.handled);
        test_team_await_sleep(team);
        assert_int_equal(lull_progress_thread_stop(engine), 0);
        queue_push(&queue);
        test_team_join(team);
        lull_source_remove(queue.source);
    }
}

static int fail_once(lull_source *source, void *polls)
{
    (void)source;
    return atomic_fetch_add((atomic_uint *)polls, 1) == 0 ? lull_set_error(-EIO, "the link is down")
                                                          : 0;
}

static void its_error_goes_to_the_application_once(void **state)
{
    (void)state;
    for (int way = 0; way < 3; way++) {
        atomic_uint polls = 0;
        assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
        lull_source *source = add_source((lull_source_options){
            .poll = fail_once, .arg = &polls, .flags = LULL_SOURCE_EXCLUSIVE});
        if (way == 0) {
            CHECK_ERROR(lull_progress_until(engine, test_never, NULL, LULL_FOREVER), -EIO,
                        "the link is down");
        } else if (way == 1) {
            test_await(&polls, 4);
            CHECK_ERROR(lull_progress(engine), -EIO, "the link is down");
        } else {
            test_await(&polls, 1);
            CHECK_ERROR(lull_progress_thread_stop(engine), -EIO, "the link is down");
        }
        assert_int_equal(lull_progress(engine), 0);
        assert_int_equal(lull_progress_thread_stop(engine), 0);
        lull_source_remove(source);
    }
}

static void it_runs_timers(void **state)
{
    (void)state;
    atomic_uint fires = 0;
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    lull_timer *timer =
        add_timer((lull_timer_options){.fire = count_fire, .arg = &fires, .period_ns = TEST_MS});
    test_await(&fires, 5);
    lull_timer_remove(timer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(it_serves_alone_or_beside_waiters),
        ENGINE_TEST(it_takes_over_when_the_application_leaves),
        ENGINE_TEST(restarting_under_traffic_loses_nothing),
        ENGINE_TEST(an_engine_has_at_most_one),
        ENGINE_TEST(it_inherits_neither_pinning_nor_signals),
        ENGINE_TEST(it_can_be_named_and_pinned),
        ENGINE_TEST(only_it_polls_an_exclusive_source),
        ENGINE_TEST(sleepers_take_over_an_exclusive_source_when_it_stops),
        ENGINE_TEST(its_error_goes_to_the_application_once),
        ENGINE_TEST(it_runs_timers),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
