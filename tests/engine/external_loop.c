/* An engine inside another event loop, which here is plain poll(2). */
#include "engine/stream.h"

#include <poll.h>
#include <unistd.h>

/* Runs the loop until the condition holds, and returns the number of iterations. */
static unsigned loop_until(lull_ready_fn ready, void *arg)
{
    struct pollfd watched = {.fd = lull_engine_fd(engine), .events = POLLIN};
    unsigned iterations = 0;
    for (; !ready(arg); iterations++) {
        int timeout_ms = 0;
        CHECK(lull_engine_prepare(engine, &timeout_ms) == 0 && timeout_ms >= -1);
        CHECK(poll(&watched, 1, ready(arg) ? 0 : timeout_ms) >= 0);
        CHECK(lull_engine_dispatch(engine) >= 0);
        CHECK(lull_engine_fd(engine) == watched.fd);
    }
    return iterations;
}

static void run_loop(void *stop, unsigned index)
{
    (void)index;
    loop_until(test_is_set, stop);
}

static void the_loop_serves_every_kind(void **state)
{
    (void)state;
    atomic_uint stop = 0;
    struct test_team *loop = test_team_start(1, run_loop, &stop);
    for (unsigned kind = 0; kind < QUEUE_KINDS; kind++) {
        struct stream stream = {.queues = {{.kind = (enum queue_kind)kind}},
                                .queue_count = 1,
                                .length_ns = 30 * TEST_MS};
        stream_run(&stream);
    }
    stop_waiters(loop, &stop);
}

static void the_loop_works_beside_other_threads(void **state)
{
    (void)state;
    atomic_uint stop = 0;
    struct test_team *loop = test_team_start(1, run_loop, &stop);
    for (unsigned round = 0; round < 4; round++) {
        if (round == 3) {
            assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
        }
        struct stream stream = {
            .waiters = round, .length_ns = 80 * TEST_MS, .disturb = stream_wait_briefly};
        stream_use_signalling_kinds(&stream, round == 3 ? LULL_SOURCE_EXCLUSIVE : 0);
        stream_run(&stream);
    }
    stop_waiters(loop, &stop);
}

struct own_condition {
    atomic_uint handled;
    atomic_uint seen;
    atomic_uint stop;
};

static void loop_for_each_event(void *arg, unsigned index)
{
    (void)index;
    struct own_condition *own = arg;
    while (!test_is_set(&own->stop)) {
        loop_until(test_threshold_reached,
                   &(struct test_threshold){&own->handled, atomic_load(&own->seen) + 1});
        count_call(&own->seen);
    }
}

static void the_loop_is_woken_for_events_that_other_threads_handle(void **state)
{
    (void)state;
    struct own_condition own = {0};
    atomic_uint stop = 0;
    struct test_team *waiters = start_waiters(2, &stop);
    struct test_team *loop = test_team_start(1, loop_for_each_event, &own);
    uint64_t random = test_seed(0);
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);) {
        test_random_pause(&random);
        assert_int_equal(lull_engine_post(engine, count_call, &own.handled), 0);
        assert_true(test_below(&random, 2) == 0 || lull_progress(engine) >= 0);
        test_await(&own.seen, budget.rounds);
    }
    atomic_store(&own.stop, 1);
    count_call(&own.handled);
    stop_waiters(waiters, &stop);
    test_team_join(loop);
}

static bool would_wake(int timeout_ms)
{
    struct pollfd watched = {.fd = lull_engine_fd(engine), .events = POLLIN};
    return timeout_ms == 0 || poll(&watched, 1, 0) == 1;
}

static void check_idle(void)
{
    int timeout_ms = 0;
    for (int iteration = 0; would_wake(timeout_ms); iteration++) {
        assert_true(iteration < 4);
        assert_true(iteration == 0 || lull_engine_dispatch(engine) == 0);
        assert_int_equal(lull_engine_prepare(engine, &timeout_ms), 0);
    }
    assert_int_equal(timeout_ms, -1);
}

static void the_descriptor_is_quiet_until_something_happens(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind <= QUEUE_NOTIFIED; kind++) {
        struct queue queue = {.kind = (enum queue_kind)kind};
        queue_add(&queue);
        for (int round = 0; round < 3; round++) {
            check_idle();
            queue_push(&queue);
            assert_true(would_wake(-1));
            assert_true(would_wake(-1));
            assert_int_equal(lull_engine_dispatch(engine), 1);
        }
        lull_source_remove(queue.source);
    }
}

static void calls_descriptors_and_timers_end_the_wait(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    int fd = event_fd_create();
    lull_descriptor *descriptor =
        add_descriptor((lull_descriptor_options){.ready = count_ready, .arg = &calls, .fd = fd});
    check_idle();
    event_fd_signal(fd);
    assert_true(would_wake(-1));
    assert_int_equal(lull_engine_dispatch(engine), 1);
    lull_descriptor_remove(descriptor);
    close(fd);

    check_idle();
    assert_int_equal(lull_engine_post(engine, count_call, &calls), 0);
    assert_true(would_wake(-1));
    assert_int_equal(lull_engine_dispatch(engine), 1);

    check_idle();
    add_timer((lull_timer_options){
        .fire = count_fire, .arg = &calls, .deadline = lull_now() + 20 * TEST_MS});
    assert_int_equal(poll(&(struct pollfd){.fd = lull_engine_fd(engine), .events = POLLIN}, 1, -1),
                     1);
    assert_true(lull_engine_dispatch(engine) >= 0);
    assert_in_range(loop_until(test_threshold_reached, &(struct test_threshold){&calls, 3}), 0, 5);
}

static void a_source_that_cannot_signal_gets_a_timeout(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    add_source((lull_source_options){.poll = count_poll, .arg = &polls});
    atomic_uint fires = 0;
    add_timer((lull_timer_options){
        .fire = count_fire, .arg = &fires, .deadline = lull_now() + 100 * TEST_MS});
    assert_in_range(loop_until(test_is_set, &fires), 0, 1000);
    int timeout_ms = -1;
    assert_int_equal(lull_engine_prepare(engine, &timeout_ms), 0);
    assert_in_range(timeout_ms, 0, 10);
    assert_int_equal(lull_engine_dispatch(engine), 0);
}

/* Keeps the leader from going to sleep until the count reaches 2. */
static int stall_in_arm(void *stage)
{
    count_call(stage);
    test_await(stage, 2);
    return 0;
}

static int handle_nothing(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    return 0;
}

static bool has_been_checked_often(void *checks)
{
    return ++*(unsigned *)checks > 100;
}

static void the_loop_does_not_spin_on_a_signal_for_the_leader(void **state)
{
    (void)state;
    atomic_uint stage = 0;
    atomic_uint stop = 0;
    int fd = event_fd_create();
    lull_source *source = add_source((lull_source_options){.arg = &stage,
                                                           .poll = handle_nothing,
                                                           .arm = stall_in_arm,
                                                           .fd = fd,
                                                           .flags = LULL_SOURCE_EDGE});
    struct test_team *team = start_waiters(1, &stop);
    test_await(&stage, 1);
    event_fd_signal(fd);
    uint64_t start = lull_now();
    unsigned iterations = loop_until(has_been_checked_often, &(unsigned){0});
    uint64_t elapsed = lull_now() - start;
    count_call(&stage);
    stop_waiters(team, &stop);
    lull_source_remove(source);
    close(fd);
    assert_in_range(iterations, 1, elapsed / (100 * TEST_US));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(the_loop_serves_every_kind),
        ENGINE_TEST(the_loop_works_beside_other_threads),
        ENGINE_TEST(the_loop_is_woken_for_events_that_other_threads_handle),
        ENGINE_TEST(the_descriptor_is_quiet_until_something_happens),
        ENGINE_TEST(calls_descriptors_and_timers_end_the_wait),
        ENGINE_TEST(a_source_that_cannot_signal_gets_a_timeout),
        ENGINE_TEST(the_loop_does_not_spin_on_a_signal_for_the_leader),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
