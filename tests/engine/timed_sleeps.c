/* When the leader relies on a source's descriptor, and how long it sleeps when it cannot. */
#include "engine/frozen_clock.h"

#include <unistd.h>

#define LONGEST_SLEEP_NS (10 * TEST_MS)
#define SHORT_SLEEP_NS (100 * TEST_US)

/* Ends the leader's first timed sleep a second late, so that its next is the longest. */
static void age_the_leader(void)
{
    frozen_await_timeout(1, SHORT_SLEEP_NS);
    frozen_advance(TEST_SECOND);
    lull_engine_notify(engine);
    frozen_await_timeout(LONGEST_SLEEP_NS, LONGEST_SLEEP_NS);
}

static void a_new_waiter_does_not_inherit_an_old_ones_long_sleeps(void **state)
{
    (void)state;
    for (unsigned kind = QUEUE_UNARMABLE; kind < QUEUE_KINDS; kind++) {
        for (unsigned flags = 0; flags <= LULL_SOURCE_EXCLUSIVE; flags += LULL_SOURCE_EXCLUSIVE) {
            struct queue queue = {.kind = (enum queue_kind)kind, .flags = flags};
            atomic_uint stop = 0;
            frozen_advance(TEST_SECOND);
            queue_add(&queue);
            assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
            age_the_leader();
            struct test_team *team = start_waiters(1, &stop);
            frozen_await_timeout(1, SHORT_SLEEP_NS);
            stop_waiters(team, &stop);
            assert_int_equal(lull_progress_thread_stop(engine), 0);
            lull_source_remove(queue.source);
        }
    }
}

static void an_external_loop_does_not_inherit_long_sleeps(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_UNARMABLE};
    frozen_advance(TEST_SECOND);
    queue_add(&queue);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    age_the_leader();
    int timeout_ms = 0;
    assert_int_equal(lull_engine_prepare(engine, &timeout_ms), 0);
    assert_int_equal(lull_engine_dispatch(engine), 0);
    frozen_await_timeout(1, SHORT_SLEEP_NS);
    assert_int_equal(lull_progress_thread_stop(engine), 0);
    lull_source_remove(queue.source);
}

static void an_event_ends_the_backoff_after_refusals(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_NEVER_ARMS};
    atomic_uint stop = 0;
    frozen_advance(TEST_SECOND);
    queue_add(&queue);
    struct test_team *team = start_waiters(1, &stop);
    age_the_leader();
    queue_push(&queue);
    full_pass();
    frozen_await_timeout(1, SHORT_SLEEP_NS);
    stop_waiters(team, &stop);
    lull_source_remove(queue.source);
}

/* Like the target of remote writes, this source has work to do but no events to report. */
struct target {
    int fd;
    atomic_uint served;
};

static int serve(lull_source *source, void *arg)
{
    (void)source;
    struct target *target = arg;
    atomic_fetch_add(&target->served, event_fd_drain(target->fd));
    return 0;
}

static int stay_armed(void *arg)
{
    (void)arg;
    return 0;
}

static void a_descriptor_that_signals_work_with_no_event_is_not_stuck(void **state)
{
    (void)state;
    struct target target = {.fd = event_fd_create()};
    atomic_uint stop = 0;
    lull_source *source = add_source((lull_source_options){.arg = &target,
                                                           .poll = serve,
                                                           .arm = stay_armed,
                                                           .fd = target.fd,
                                                           .flags = LULL_SOURCE_ARM_LAST});
    struct test_team *team = start_waiters(1, &stop);
    for (unsigned request = 1; request <= 100; request++) {
        test_team_await_sleep(team);
        CHECK(lull_source_signals(source));
        event_fd_signal(target.fd);
        test_await(&target.served, request);
    }
    stop_waiters(team, &stop);
    lull_source_remove(source);
    close(target.fd);
}

static int arm_slowly(void *arg)
{
    (void)arg;
    frozen_advance(40 * TEST_MS);
    return 0;
}

static void a_loops_timeout_counts_from_the_end_of_the_arming(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    lull_source *source = add_source((lull_source_options){
        .arg = &calls, .poll = count_poll, .arm = arm_slowly, .flags = LULL_SOURCE_NOTIFIED});
    add_timer((lull_timer_options){
        .fire = count_fire, .arg = &calls, .deadline = lull_now() + 50 * TEST_MS});
    int timeout_ms = 0;
    assert_int_equal(lull_engine_prepare(engine, &timeout_ms), 0);
    assert_int_equal(timeout_ms, 10);
    assert_int_equal(lull_engine_dispatch(engine), 0);
    assert_int_equal(lull_engine_prepare(engine, &timeout_ms), 0);
    assert_int_equal(timeout_ms, 0);
    assert_int_equal(lull_engine_dispatch(engine), 1);
    lull_source_remove(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_new_waiter_does_not_inherit_an_old_ones_long_sleeps),
        ENGINE_TEST(an_external_loop_does_not_inherit_long_sleeps),
        ENGINE_TEST(an_event_ends_the_backoff_after_refusals),
        ENGINE_TEST(a_descriptor_that_signals_work_with_no_event_is_not_stuck),
        ENGINE_TEST(a_loops_timeout_counts_from_the_end_of_the_arming),
    };
    /* On a frozen clock a spin would never end, so the waits must sleep at once. */
    return TEST_RUN_UNDER("sleep", tests);
}
