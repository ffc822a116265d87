/* Long waiters and the progress thread go on standby for a busy thread, and take over later. */

/* This comes first, because its parameters would shadow the fixture's `engine`. */
#include "engine/leader.h"

#include "engine/frozen_clock.h"

#include <sys/epoll.h>

enum {
    BUSY_CALLS = 400,
    WAITERS = 3,
    ROUNDS = 30
};

static _Thread_local bool is_active;
static atomic_uint passive_polls;

/*
 * The busy source's events can make the leader mute a sleep: wakers do not know of it, and the
 * timerfd ends it a moment later. That never expires on the frozen clock, so here such a sleep ends
 * by itself. A sleep that wakers know of still depends on its wake-up alone.
 */
TEST_WRAP(int, epoll_wait, (int fd, struct epoll_event *events, int most, int timeout_ms))
{
    bool is_muted = timeout_ms < 0 && (atomic_load(&engine->leader) & LULL_LEADER_ASLEEP) == 0 &&
                    engine->timer_fd_deadline != 0 &&
                    engine->timer_fd_deadline <= lull_now() + TEST_MS;
    return TEST_REAL(epoll_wait)(fd, events, most, is_muted ? 1 : timeout_ms);
}

/* Each of the active thread's passes handles an event, which wakes any thread not on standby. */
static int poll_busy_source(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    atomic_fetch_add(&passive_polls, !is_active);
    return is_active;
}

static void add_busy_source(void)
{
    is_active = true;
    add_source((lull_source_options){.poll = poll_busy_source, .flags = LULL_SOURCE_NOTIFIED});
}

static void make_passes(unsigned times)
{
    for (unsigned index = 0; index < times; index++) {
        CHECK(lull_progress(engine) >= 0);
    }
}

static void keep_busy_until_standby(unsigned passive)
{
    while (frozen_standby_count() != passive) {
        frozen_advance(TEST_MS);
        make_passes(BUSY_CALLS);
        for (int attempt = 0; attempt < 100 && frozen_standby_count() != passive; attempt++) {
            test_sleep(100 * TEST_US);
        }
    }
}

static void check_standby_lasts(unsigned passive)
{
    keep_busy_until_standby(passive);
    unsigned polls = atomic_load(&passive_polls);
    uint64_t wakeups = lull_counter_read(LULL_COUNTER_WAKEUPS);
    for (int round = 0; round < ROUNDS; round++) {
        make_passes(BUSY_CALLS);
        frozen_advance(TEST_MS);
        while (frozen_standby_count() != passive) {
            CHECK(atomic_load(&passive_polls) == polls);
            test_sleep(100 * TEST_US);
        }
    }
    CHECK(atomic_load(&passive_polls) == polls);
    CHECK(lull_counter_read(LULL_COUNTER_WAKEUPS) == wakeups);
}

/* The passive threads take over when the active one leaves, and when it calls only rarely. */
static void hand_over_and_back(unsigned passive)
{
    struct queue queue = {.kind = QUEUE_ONE_SHOT};
    queue_add(&queue);
    for (unsigned rare_calls = 0; rare_calls <= 8; rare_calls += 8) {
        check_standby_lasts(passive);
        make_passes(rare_calls);
        unsigned handled = atomic_load(&queue.handled);
        queue_push(&queue);
        frozen_advance(rare_calls == 0 ? TEST_MS : 10 * TEST_MS);
        test_await(&queue.handled, handled + 1);
        test_await(&queue.armed, 1);
        queue_push(&queue);
        test_await(&queue.handled, handled + 2);
    }
    lull_source_remove(queue.source);
}

static void the_progress_thread_goes_on_standby_and_takes_over(void **state)
{
    (void)state;
    add_busy_source();
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    hand_over_and_back(1);
}

static bool the_thread_is_on_standby(void *checks)
{
    if (++*(unsigned *)checks % BUSY_CALLS != 0) {
        return false;
    }
    for (int attempt = 0; attempt < 100 && frozen_standby_count() == 0; attempt++) {
        test_sleep(100 * TEST_US);
    }
    bool on_standby = frozen_standby_count() == 1;
    frozen_advance(TEST_MS);
    return on_standby;
}

static void a_wait_that_keeps_handling_events_puts_the_thread_on_standby(void **state)
{
    (void)state;
    unsigned checks = 0;
    is_active = true;
    add_source((lull_source_options){.poll = poll_busy_source,
                                     .flags = LULL_SOURCE_NOTIFIED | LULL_SOURCE_THREAD_SAFE |
                                              LULL_SOURCE_UNSERIALIZED});
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    assert_int_equal(lull_progress_until(engine, the_thread_is_on_standby, &checks, LULL_FOREVER),
                     0);
}

static void long_waiters_go_on_standby_and_take_over(void **state)
{
    (void)state;
    atomic_uint stop = 0;
    add_busy_source();
    struct test_team *team = start_waiters(WAITERS, &stop);
    hand_over_and_back(WAITERS);
    stop_waiters(team, &stop);
}

static void a_notify_reaches_threads_on_standby(void **state)
{
    (void)state;
    atomic_uint stop = 0;
    add_busy_source();
    struct test_team *team = start_waiters(WAITERS, &stop);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    check_standby_lasts(WAITERS + 1);
    stop_waiters(team, &stop);
    assert_int_equal(lull_progress_thread_stop(engine), 0);
}

static void an_exclusive_source_keeps_the_progress_thread_at_work(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_ONE_SHOT, .flags = LULL_SOURCE_EXCLUSIVE};
    add_busy_source();
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    keep_busy_until_standby(1);
    queue_add(&queue);
    for (unsigned item = 1; item <= ROUNDS; item++) {
        make_passes(BUSY_CALLS);
        queue_push(&queue);
        test_await(&queue.handled, item);
        CHECK(frozen_standby_count() == 0);
        frozen_advance(TEST_MS);
    }
    lull_source_remove(queue.source);
}

static _Thread_local bool has_slow_clock;

/* A pass reads the clock with its hazard pointer still on the last source, even a disabled one. */
TEST_WRAP(uint64_t, lull_ticks, (void))
{
    if (has_slow_clock) {
        test_sleep(TEST_MS);
    }
    return TEST_REAL(lull_ticks)();
}

static atomic_uint pollers;

static void poll_slowly(void *stop, unsigned index)
{
    (void)index;
    make_passes(1);
    has_slow_clock = true;
    count_call(&pollers);
    while (!test_is_set(stop)) {
        make_passes(1);
    }
}

/* At every moment, at least one poller's hazard pointer refers to the exclusive source. */
static void the_progress_thread_starts_beside_many_pollers(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    atomic_uint stop = 0;
    lull_source *source = add_source((lull_source_options){
        .arg = &polls, .poll = count_poll, .flags = LULL_SOURCE_EXCLUSIVE | LULL_SOURCE_NOTIFIED});
    struct test_team *team = test_team_start(8, poll_slowly, &stop);
    test_await(&pollers, 8);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    stop_waiters(team, &stop);
    lull_source_remove(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(the_progress_thread_goes_on_standby_and_takes_over),
        ENGINE_TEST(a_wait_that_keeps_handling_events_puts_the_thread_on_standby),
        ENGINE_TEST(long_waiters_go_on_standby_and_take_over),
        ENGINE_TEST(a_notify_reaches_threads_on_standby),
        ENGINE_TEST(an_exclusive_source_keeps_the_progress_thread_at_work),
        ENGINE_TEST(the_progress_thread_starts_beside_many_pollers),
    };
    /* On a frozen clock a spin would never end, so the waits must sleep at once. */
    return TEST_RUN_UNDER("sleep", tests);
}
