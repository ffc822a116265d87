/* What an idle engine costs in system calls and sleeps, and how it is woken. */
#include "engine/queue.h"
#include "support/kernel.h"

#include <errno.h>
#include <unistd.h>

static void check_no_system_call(struct queue *queue)
{
    atomic_uint calls = 0;
    unsigned before = test_all_calls();
    for (int round = 0; round < 100; round++) {
        lull_engine_notify(engine);
        lull_engine_notify_one(engine);
        queue_push(queue);
        assert_int_equal(lull_engine_post(engine, count_call, &calls), 0);
        assert_int_equal(lull_progress(engine), 2);
        assert_true(lull_source_trylock(queue->source));
        lull_source_unlock(queue->source);
    }
    assert_int_equal(test_all_calls(), before);
}

static void no_system_call_is_made_when_nobody_sleeps(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_NOTIFIED};
    queue_add(&queue);
    check_no_system_call(&queue);
    assert_int_equal(lull_progress_until(engine, test_never, NULL, lull_now() + 2 * TEST_MS),
                     -ETIMEDOUT);
    check_no_system_call(&queue);
    atomic_uint stop = 0;
    struct test_team *team = start_waiters(3, &stop);
    test_team_await_sleep(team);
    stop_waiters(team, &stop);
    check_no_system_call(&queue);
    lull_source_remove(queue.source);
}

#define QUIET_NS (60 * TEST_MS)

static uint64_t sleeps_while_quiet(void)
{
    uint64_t before = lull_counter_read(LULL_COUNTER_SLEEPS);
    test_sleep(QUIET_NS);
    return lull_counter_read(LULL_COUNTER_SLEEPS) - before;
}

static void send_some(struct queue *queue)
{
    for (unsigned item = 1; item <= 50; item++) {
        queue_push(queue);
        test_await(&queue->handled, item);
    }
}

static void waiters_stay_asleep_after_traffic(void **state)
{
    (void)state;
    atomic_uint stop = 0;
    int fd = event_fd_create();
    lull_descriptor *descriptor = add_descriptor(
        (lull_descriptor_options){.ready = count_ready, .fd = fd, .flags = LULL_DESCRIPTOR_HOT});
    add_timer(
        (lull_timer_options){.fire = count_fire, .deadline = lull_now() + 3600 * TEST_SECOND});
    struct test_team *team = start_waiters(3, &stop);
    for (unsigned kind = 0; kind <= QUEUE_NOTIFIED; kind++) {
        struct queue queue = {.kind = (enum queue_kind)kind,
                              .flags = kind == QUEUE_NOTIFIED ? LULL_SOURCE_EXCLUSIVE : 0};
        assert_true(kind != QUEUE_EDGE || lull_progress_thread_start(engine, NULL) == 0);
        queue_add(&queue);
        send_some(&queue);
        test_team_await_sleep(team);
        assert_in_range(sleeps_while_quiet(), 0, 20);
        assert_true(lull_source_signals(queue.source));
        lull_source_remove(queue.source);
    }
    stop_waiters(team, &stop);
    lull_descriptor_remove(descriptor);
    close(fd);
}

static void a_source_that_cannot_signal_is_polled_ever_more_rarely(void **state)
{
    (void)state;
    for (unsigned kind = QUEUE_UNARMABLE; kind < QUEUE_KINDS; kind++) {
        struct queue queue = {.kind = (enum queue_kind)kind};
        atomic_uint stop = 0;
        queue_add(&queue);
        assert_int_equal(lull_source_signals(queue.source), kind != QUEUE_UNARMABLE);
        struct test_team *team = start_waiters(2, &stop);
        while (kind == QUEUE_ALWAYS_READABLE && lull_source_signals(queue.source)) {
            test_team_await_sleep(team);
        }
        test_team_await_sleep(team);
        test_sleep(QUIET_NS);
        uint64_t start = lull_now();
        uint64_t sleeps = sleeps_while_quiet();
        assert_in_range(sleeps, 0, (lull_now() - start) / (300 * TEST_US));
        queue_push(&queue);
        test_await(&queue.handled, 1);
        stop_waiters(team, &stop);
        lull_source_remove(queue.source);
    }
}

static void a_descriptor_that_recovers_is_relied_on_again(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_ALWAYS_READABLE};
    queue_add(&queue);
    for (int signals = 1; signals >= 0; signals--) {
        while (lull_source_signals(queue.source) == signals) {
            assert_int_equal(
                lull_progress_until(engine, test_never, NULL, lull_now() + 5 * TEST_MS),
                -ETIMEDOUT);
        }
        event_fd_drain(queue.fd);
    }
    lull_source_remove(queue.source);
}

static void arming_is_the_last_call_before_a_sleep(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_ARM_LAST};
    atomic_uint stop = 0;
    queue_add(&queue);
    struct test_team *team = start_waiters(1, &stop);
    for (int round = 0; round < 40; round++) {
        test_await(&queue.armed, 1);
        full_pass();
    }
    test_await(&queue.armed, 1);
    stop_waiters(team, &stop);
    lull_source_remove(queue.source);
}

static struct test_team *waiters;
static atomic_uint flag;

static void notify_and_await_the_waiters(enum test_call call)
{
    if (call == TEST_CALL_EVENTFD_WRITE) {
        test_before_call = NULL;
        stop_waiters(waiters, &flag);
    }
}

/* This happens when a safepoint's signal suspends a notify just before its system call. */
static void a_suspended_notify_does_not_delay_another(void **state)
{
    (void)state;
    atomic_store(&flag, 0);
    waiters = start_waiters(1, &flag);
    test_team_await_sleep(waiters);
    test_before_call = notify_and_await_the_waiters;
    while (!test_is_set(&flag)) {
        lull_engine_notify(engine);
        test_sleep(TEST_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(no_system_call_is_made_when_nobody_sleeps),
        ENGINE_TEST(waiters_stay_asleep_after_traffic),
        ENGINE_TEST(a_source_that_cannot_signal_is_polled_ever_more_rarely),
        ENGINE_TEST(a_descriptor_that_recovers_is_relied_on_again),
        ENGINE_TEST(arming_is_the_last_call_before_a_sleep),
        ENGINE_TEST(a_suspended_notify_does_not_delay_another),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
