/* What a pass does and returns, and what callbacks may not do. */
#include "engine/queue.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <unistd.h>

static int return_argument(lull_source *source, void *result)
{
    (void)source;
    int value = *(int *)result;
    return value < 0 ? lull_set_error(value, "the link is down") : value;
}

static void a_pass_returns_the_events_handled(void **state)
{
    (void)state;
    assert_int_equal(lull_progress(engine), 0);
    int results[] = {3, 0, 4};
    for (size_t index = 0; index < TEST_COUNT(results); index++) {
        add_source((lull_source_options){.poll = return_argument, .arg = &results[index]});
    }
    assert_int_equal(lull_progress(engine), 7);
    results[0] = INT_MAX;
    results[1] = INT_MAX;
    assert_int_equal(lull_progress(engine), INT_MAX);
}

static void a_failed_poll_is_returned_and_the_pass_goes_on(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    int result = -EIO;
    int events = 5;
    add_source((lull_source_options){.poll = count_poll, .arg = &polls});
    add_source((lull_source_options){.poll = return_argument, .arg = &result});
    add_source((lull_source_options){.poll = return_argument, .arg = &events});
    add_source((lull_source_options){.poll = count_poll, .arg = &polls});
    CHECK_ERROR(lull_progress(engine), -EIO, "the link is down");
    assert_int_equal(polls, 2);
    CHECK_ERROR(lull_progress_until(engine, test_never, NULL, 0), -EIO, "the link is down");
    CHECK_ERROR(lull_progress_until(engine, test_never, NULL, LULL_FOREVER), -EIO,
                "the link is down");
    result = 0;
    assert_int_equal(lull_progress(engine), 5);
}

static int fail_silently(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    return -EPIPE;
}

static void a_failure_without_a_message_gets_one(void **state)
{
    (void)state;
    char name[] = "left rail";
    add_source((lull_source_options){.name = name, .poll = fail_silently});
    name[0] = '\0';
    CHECK_ERROR(lull_progress(engine), -EPIPE, "left rail");
}

static int fail_to_arm(void *arg)
{
    (void)arg;
    return -ENODEV;
}

static void a_failed_arm_is_returned(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    int fd = event_fd_create();
    lull_source *source = add_source((lull_source_options){
        .name = "rail", .poll = count_poll, .arm = fail_to_arm, .fd = fd, .arg = &polls});
    for (int round = 0; round < 2; round++) {
        CHECK_ERROR(lull_progress_until(engine, test_never, NULL, LULL_FOREVER), -ENODEV, "rail");
    }
    int timeout_ms = -1;
    CHECK_ERROR(lull_engine_prepare(engine, &timeout_ms), -ENODEV, "rail");
    assert_int_equal(timeout_ms, 0);
    assert_int_equal(lull_engine_dispatch(engine), 0);
    lull_source_remove(source);
    close(fd);
}

static void pending_decides_whether_to_poll(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_NOTIFIED, .has_pending = true};
    queue_add(&queue);
    for (unsigned pass = 0; pass < 100; pass++) {
        if (pass % 10 == 0) {
            queue_push(&queue);
        }
        assert_int_equal(lull_progress(engine), pass % 10 == 0);
    }
    assert_int_equal(lull_source_counter_read(queue.source, LULL_SOURCE_POLLS), 10);
    lull_source_remove(queue.source);
}

static void ready_is_checked_first(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    add_source((lull_source_options){.poll = count_poll, .arg = &polls});
    assert_int_equal(lull_progress_until(engine, test_always, NULL, 0), 0);
    assert_int_equal(lull_progress_until(engine, test_always, NULL, LULL_FOREVER), 0);
    assert_int_equal(polls, 0);
}

static void a_wait_needs_a_condition(void **state)
{
    (void)state;
    CHECK_ERROR(lull_progress_until(engine, NULL, NULL, 0), -EINVAL, "`ready`");
    CHECK_ERROR(lull_progress_until(engine, NULL, NULL, LULL_FOREVER), -EINVAL, "`ready`");
}

static void a_deadline_of_zero_makes_one_pass_over_everything(void **state)
{
    (void)state;
    atomic_uint counts[4] = {0};
    int fd = event_fd_create();
    event_fd_signal(fd);
    add_source((lull_source_options){.poll = count_poll, .arg = &counts[0]});
    add_source((lull_source_options){
        .poll = count_poll, .arg = &counts[1], .flags = LULL_SOURCE_LOW_PRIORITY});
    lull_descriptor *descriptor = add_descriptor(
        (lull_descriptor_options){.ready = count_ready, .arg = &counts[2], .fd = fd});
    lull_timer *timer = add_timer((lull_timer_options){.fire = count_fire, .arg = &counts[3]});
    uint64_t pauses =
        lull_counter_read(LULL_COUNTER_YIELDS) + lull_counter_read(LULL_COUNTER_SLEEPS);
    for (unsigned pass = 1; pass <= 20; pass++) {
        lull_timer_set(timer, 0, 0);
        CHECK_ERROR(lull_progress_until(engine, test_never, NULL, 0), -ETIMEDOUT, "");
        for (size_t index = 0; index < TEST_COUNT(counts); index++) {
            assert_int_equal(counts[index], pass);
        }
    }
    assert_int_equal(lull_progress_until(engine, test_threshold_reached,
                                         &(struct test_threshold){&counts[2], 21}, 0),
                     0);
    assert_int_equal(
        lull_counter_read(LULL_COUNTER_YIELDS) + lull_counter_read(LULL_COUNTER_SLEEPS), pauses);
    lull_descriptor_remove(descriptor);
    close(fd);
}

static void a_wait_times_out_whether_idle_or_busy(void **state)
{
    (void)state;
    int events = 0;
    add_source((lull_source_options){
        .poll = return_argument, .arg = &events, .flags = LULL_SOURCE_NOTIFIED});
    for (; events < 2; events++) {
        for (uint64_t length = 1; length < 20 * TEST_MS; length *= 11) {
            uint64_t deadline = lull_now() + length;
            CHECK_ERROR(lull_progress_until(engine, test_never, NULL, deadline), -ETIMEDOUT, "");
            assert_true(lull_now() >= deadline);
        }
    }
}

static int always_busy(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    return 1;
}

static void a_busy_source_starves_nothing(void **state)
{
    (void)state;
    atomic_uint counts[4] = {0};
    int fd = event_fd_create();
    event_fd_signal(fd);
    add_source((lull_source_options){.poll = always_busy});
    add_source((lull_source_options){
        .poll = count_poll, .arg = &counts[0], .flags = LULL_SOURCE_LOW_PRIORITY});
    lull_descriptor *descriptor = add_descriptor(
        (lull_descriptor_options){.ready = count_ready, .arg = &counts[1], .fd = fd});
    add_timer((lull_timer_options){.fire = count_fire, .arg = &counts[2], .period_ns = TEST_MS});
    assert_int_equal(lull_engine_post(engine, count_call, &counts[3]), 0);
    for (size_t index = 0; index < TEST_COUNT(counts); index++) {
        progress_to(&counts[index], index == 3 ? 1 : 5);
    }
    lull_descriptor_remove(descriptor);
    close(fd);
}

struct inside {
    lull_engine *other;
    lull_source *source;
    atomic_uint checks;
};

static void try_to_block(void *arg)
{
    struct inside *inside = arg;
    lull_event event;
    lull_barrier *barrier = NULL;
    int timeout_ms = 0;
    CHECK(lull_event_init(&event, 0) == 0 && lull_barrier_create(2, &barrier) == 0);
    CHECK_ERROR(lull_event_wait(&event, test_never, NULL, LULL_FOREVER), -EDEADLK, "callback");
    CHECK_ERROR(lull_event_wait(&event, test_never, NULL, 1), -EDEADLK, "callback");
    CHECK_ERROR(lull_poll_until(test_never, NULL, LULL_FOREVER), -EDEADLK, "callback");
    CHECK_ERROR(lull_barrier_wait(barrier, 0, LULL_FOREVER), -EDEADLK, "callback");
    CHECK(lull_source_lock(inside->source, LULL_FOREVER) == 0);
    CHECK_ERROR(lull_source_lock(inside->source, LULL_FOREVER), -EDEADLK, "callback");
    lull_source_unlock(inside->source);
    CHECK_ERROR(lull_progress(engine), -EDEADLK, "callback");
    CHECK_ERROR(lull_progress_until(engine, test_never, NULL, 0), -EDEADLK, "callback");
    CHECK_ERROR(lull_progress_until(inside->other, test_never, NULL, 1), -EDEADLK, "callback");
    CHECK_ERROR(lull_progress_thread_start(engine, NULL), -EDEADLK, "callback");
    CHECK_ERROR(lull_progress_thread_stop(engine), -EDEADLK, "callback");
    CHECK_ERROR(lull_engine_prepare(engine, &timeout_ms), -EDEADLK, "callback");
    CHECK_ERROR(lull_engine_dispatch(engine), -EDEADLK, "callback");

    CHECK(lull_barrier_test(barrier, 0) == -EINVAL);
    CHECK(lull_barrier_wait(barrier, 0, 0) == -ETIMEDOUT);
    CHECK(lull_event_wait(&event, test_always, NULL, 0) == 0);
    CHECK(lull_poll_until(test_never, NULL, 0) == -ETIMEDOUT);
    CHECK(lull_progress(inside->other) == 1);
    CHECK(lull_progress_until(inside->other, test_never, NULL, 0) == -ETIMEDOUT);
    CHECK(lull_poll_until(test_never, NULL, 1) == -EDEADLK);
    uint64_t deadline = lull_now() + 100 * TEST_US;
    lull_sleep_until(deadline);
    CHECK(lull_now() >= deadline);
    lull_barrier_destroy(barrier);
    count_call(&inside->checks);
}

static int block_in_poll(lull_source *source, void *arg)
{
    try_to_block(arg);
    lull_source_remove(source);
    return 1;
}

static void block_in_ready(lull_descriptor *descriptor, unsigned events, void *arg)
{
    (void)events;
    try_to_block(arg);
    lull_descriptor_remove(descriptor);
}

static void block_in_fire(lull_timer *timer, void *arg)
{
    (void)timer;
    try_to_block(arg);
}

static void callbacks_may_not_block(void **state)
{
    (void)state;
    struct inside inside = {0};
    assert_int_equal(lull_engine_create(NULL, &inside.other), 0);
    lull_source_options busy = {.size = sizeof busy, .poll = always_busy};
    assert_int_equal(lull_source_add(inside.other, &busy, &inside.source), 0);
    int fd = event_fd_create();
    event_fd_signal(fd);
    add_source((lull_source_options){.poll = block_in_poll, .arg = &inside});
    add_descriptor((lull_descriptor_options){.ready = block_in_ready, .arg = &inside, .fd = fd});
    add_timer((lull_timer_options){.fire = block_in_fire, .arg = &inside});
    assert_int_equal(lull_engine_post(engine, try_to_block, &inside), 0);
    progress_to(&inside.checks, 4);
    assert_int_equal(lull_poll_until(test_never, NULL, 1), -ETIMEDOUT);
    lull_engine_destroy(inside.other);
    close(fd);
}

static bool progress_inside(void *arg)
{
    struct queue *queue = arg;
    CHECK(lull_source_trylock(queue->source));
    lull_source_unlock(queue->source);
    CHECK(lull_progress(engine) >= 0);
    CHECK(lull_poll_until(test_never, NULL, 1) == -ETIMEDOUT);
    return test_is_set(&queue->handled);
}

static void push_when_fired(lull_timer *timer, void *queue)
{
    (void)timer;
    queue_push(queue);
}

static void a_condition_is_not_a_callback_and_holds_no_lock(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_ONE_SHOT};
    queue_add(&queue);
    add_timer((lull_timer_options){
        .fire = push_when_fired, .arg = &queue, .deadline = lull_now() + 5 * TEST_MS});
    assert_int_equal(lull_progress_until(engine, progress_inside, &queue, LULL_FOREVER), 0);
    lull_source_remove(queue.source);
}

static bool wait_inside(void *checks)
{
    atomic_uint fires = 0;
    lull_timer *timer = add_timer(
        (lull_timer_options){.fire = count_fire, .arg = &fires, .deadline = lull_now() + TEST_MS});
    progress_to(&fires, 1);
    lull_timer_remove(timer);
    lull_engine_notify(engine);
    return ++*(unsigned *)checks == 30;
}

/*
 * So may another thread that holds a mutex which the condition needs. Both would hang if a thread
 * were the leader while it checked its condition.
 */
static void a_condition_may_wait_on_the_same_engine(void **state)
{
    (void)state;
    unsigned checks = 0;
    assert_int_equal(lull_progress_until(engine, wait_inside, &checks, LULL_FOREVER), 0);
}

static void check_refused(lull_source_options options, int error, const char *word)
{
    atomic_uint calls = 0;
    options.size = sizeof options;
    options.arg = &calls;
    options.release = count_call;
    CHECK_ERROR(lull_source_add(engine, &options, NULL), error, word);
    full_pass();
    assert_int_equal(calls, 0);
}

static void a_refused_source_is_never_called(void **state)
{
    (void)state;
    CHECK_ERROR(lull_source_add(engine, NULL, NULL), -EINVAL, "poll");
    check_refused((lull_source_options){0}, -EINVAL, "poll");
    check_refused((lull_source_options){.poll = count_poll, .flags = 1U << 30}, -EINVAL, "flag");
    check_refused((lull_source_options){.poll = count_poll,
                                        .flags = LULL_SOURCE_SERIALIZED | LULL_SOURCE_EXCLUSIVE},
                  -EINVAL, "mode");
    check_refused((lull_source_options){.poll = count_poll, .flags = LULL_SOURCE_UNSERIALIZED},
                  -EINVAL, "THREAD_SAFE");
    check_refused((lull_source_options){.poll = count_poll, .arm = fail_to_arm, .fd = -1}, -EBADF,
                  "-1");
    int file = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    check_refused((lull_source_options){.poll = count_poll, .arm = fail_to_arm, .fd = file}, -EPERM,
                  "");
    close(file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_pass_returns_the_events_handled),
        ENGINE_TEST(a_failed_poll_is_returned_and_the_pass_goes_on),
        ENGINE_TEST(a_failure_without_a_message_gets_one),
        ENGINE_TEST(a_failed_arm_is_returned),
        ENGINE_TEST(pending_decides_whether_to_poll),
        ENGINE_TEST(ready_is_checked_first),
        ENGINE_TEST(a_wait_needs_a_condition),
        ENGINE_TEST(a_deadline_of_zero_makes_one_pass_over_everything),
        ENGINE_TEST(a_wait_times_out_whether_idle_or_busy),
        ENGINE_TEST(a_busy_source_starves_nothing),
        ENGINE_TEST(callbacks_may_not_block),
        ENGINE_TEST(a_condition_is_not_a_callback_and_holds_no_lock),
        ENGINE_TEST(a_condition_may_wait_on_the_same_engine),
        ENGINE_TEST(a_refused_source_is_never_called),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
