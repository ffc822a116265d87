/* When the watcher relies on a source's descriptor, and how long it sleeps when it cannot. */
#include "engine/still_time.h"

#include <unistd.h>

#define LONGEST_NAP_NS (10 * TEST_MS)
#define SHORT_NAP_NS (100 * TEST_US)

/* Lets the first nap end, a second late. */
static void age_the_watcher(void)
{
    still_await_alarm(1, SHORT_NAP_NS);
    still_advance(TEST_SECOND);
    lull_engine_notify(engine);
    still_await_alarm(LONGEST_NAP_NS, LONGEST_NAP_NS);
}

static void a_new_waiter_does_not_inherit_an_old_ones_naps(void **state)
{
    (void)state;
    for (unsigned kind = QUEUE_UNARMABLE; kind < QUEUE_KINDS; kind++) {
        for (unsigned flags = 0; flags <= LULL_SOURCE_EXCLUSIVE; flags += LULL_SOURCE_EXCLUSIVE) {
            struct queue queue = {.kind = (enum queue_kind)kind, .flags = flags};
            atomic_uint stop = 0;
            still_advance(TEST_SECOND);
            queue_add(&queue);
            assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
            age_the_watcher();
            struct test_team *team = start_waiters(1, &stop);
            still_await_alarm(1, SHORT_NAP_NS);
            stop_waiters(team, &stop);
            assert_int_equal(lull_progress_thread_stop(engine), 0);
            lull_source_remove(queue.source);
        }
    }
}

static void nor_does_a_hosting_loop(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_UNARMABLE};
    still_advance(TEST_SECOND);
    queue_add(&queue);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    age_the_watcher();
    int timeout_ms = 0;
    assert_int_equal(lull_engine_prepare(engine, &timeout_ms), 0);
    assert_int_equal(lull_engine_dispatch(engine), 0);
    still_await_alarm(1, SHORT_NAP_NS);
    assert_int_equal(lull_progress_thread_stop(engine), 0);
    lull_source_remove(queue.source);
}

static void an_event_ends_the_backing_off_from_refusals(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_NEVER_ARMS};
    atomic_uint stop = 0;
    still_advance(TEST_SECOND);
    queue_add(&queue);
    struct test_team *team = start_waiters(1, &stop);
    age_the_watcher();
    queue_push(&queue);
    full_pass();
    still_await_alarm(1, SHORT_NAP_NS);
    stop_waiters(team, &stop);
    lull_source_remove(queue.source);
}

/* As the target of remote writes, whose queue has work to do and nothing to complete. */
struct target {
    int bell;
    atomic_uint served;
};

static int serve(lull_source *source, void *arg)
{
    (void)source;
    struct target *target = arg;
    atomic_fetch_add(&target->served, bell_drain(target->bell));
    return 0;
}

static int stay_armed(void *arg)
{
    (void)arg;
    return 0;
}

static void a_descriptor_that_signals_work_with_no_event_stays_believed(void **state)
{
    (void)state;
    struct target target = {.bell = bell_create()};
    atomic_uint stop = 0;
    lull_source *source = add_source((lull_source_options){.arg = &target,
                                                           .poll = serve,
                                                           .arm = stay_armed,
                                                           .fd = target.bell,
                                                           .flags = LULL_SOURCE_ARM_LAST});
    struct test_team *team = start_waiters(1, &stop);
    for (unsigned request = 1; request <= 100; request++) {
        test_team_await_sleep(team);
        CHECK(lull_source_signals(source));
        bell_ring(target.bell);
        test_await(&target.served, request);
    }
    stop_waiters(team, &stop);
    lull_source_remove(source);
    close(target.bell);
}

static int arm_slowly(void *arg)
{
    (void)arg;
    still_advance(40 * TEST_MS);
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
        ENGINE_TEST(a_new_waiter_does_not_inherit_an_old_ones_naps),
        ENGINE_TEST(nor_does_a_hosting_loop),
        ENGINE_TEST(an_event_ends_the_backing_off_from_refusals),
        ENGINE_TEST(a_descriptor_that_signals_work_with_no_event_stays_believed),
        ENGINE_TEST(a_loops_timeout_counts_from_the_end_of_the_arming),
    };
    /* A spin would never use up its budget. */
    return TEST_RUN_UNDER("sleep", tests);
}
