/* Long waiters and the progress thread stand aside for a busy thread, and take over from it. */
#include "engine/still_time.h"

enum {
    BUSY_CALLS = 400,
    WAITERS = 3,
    ROUNDS = 30
};

static _Thread_local bool is_active;
static atomic_uint passive_polls;

/* Each of the active thread's passes handles an event, which wakes whoever does not stand aside. */
static int feed_the_active_thread(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    atomic_fetch_add(&passive_polls, !is_active);
    return is_active;
}

static void add_the_feed(void)
{
    is_active = true;
    add_source(
        (lull_source_options){.poll = feed_the_active_thread, .flags = LULL_SOURCE_NOTIFIED});
}

static void call(unsigned times)
{
    for (unsigned index = 0; index < times; index++) {
        CHECK(lull_progress(engine) >= 0);
    }
}

static void keep_busy_until_they_nap(unsigned passive)
{
    while (still_nappers() != passive) {
        still_advance(TEST_MS);
        call(BUSY_CALLS);
        for (int look = 0; look < 100 && still_nappers() != passive; look++) {
            test_sleep(100 * TEST_US);
        }
    }
}

static void check_that_they_stay_aside(unsigned passive)
{
    keep_busy_until_they_nap(passive);
    unsigned polls = atomic_load(&passive_polls);
    uint64_t wakeups = lull_counter_read(LULL_COUNTER_WAKEUPS);
    for (int round = 0; round < ROUNDS; round++) {
        call(BUSY_CALLS);
        still_advance(TEST_MS);
        while (still_nappers() != passive) {
            CHECK(atomic_load(&passive_polls) == polls);
            test_sleep(100 * TEST_US);
        }
    }
    CHECK(atomic_load(&passive_polls) == polls);
    CHECK(lull_counter_read(LULL_COUNTER_WAKEUPS) == wakeups);
}

/* They take over once the active thread has left, and again once it comes only rarely. */
static void hand_over_and_back(unsigned passive)
{
    struct queue queue = {.kind = QUEUE_ONE_SHOT};
    queue_add(&queue);
    for (unsigned rare_calls = 0; rare_calls <= 8; rare_calls += 8) {
        check_that_they_stay_aside(passive);
        call(rare_calls);
        unsigned handled = atomic_load(&queue.handled);
        queue_push(&queue);
        still_advance(rare_calls == 0 ? TEST_MS : 10 * TEST_MS);
        test_await(&queue.handled, handled + 1);
        test_await(&queue.armed, 1);
        queue_push(&queue);
        test_await(&queue.handled, handled + 2);
    }
    lull_source_remove(queue.source);
}

static void the_progress_thread_stands_aside_and_takes_over(void **state)
{
    (void)state;
    add_the_feed();
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    hand_over_and_back(1);
}

static bool the_thread_naps(void *asked)
{
    if (++*(unsigned *)asked % BUSY_CALLS != 0) {
        return false;
    }
    for (int look = 0; look < 100 && still_nappers() == 0; look++) {
        test_sleep(100 * TEST_US);
    }
    bool naps = still_nappers() == 1;
    still_advance(TEST_MS);
    return naps;
}

static void it_also_stands_aside_for_one_wait_that_keeps_handling_events(void **state)
{
    (void)state;
    unsigned asked = 0;
    is_active = true;
    add_source((lull_source_options){.poll = feed_the_active_thread,
                                     .flags = LULL_SOURCE_NOTIFIED | LULL_SOURCE_THREAD_SAFE |
                                              LULL_SOURCE_UNSERIALIZED});
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    assert_int_equal(lull_progress_until(engine, the_thread_naps, &asked, LULL_FOREVER), 0);
}

static void so_do_long_waiters(void **state)
{
    (void)state;
    atomic_uint stop = 0;
    add_the_feed();
    struct test_team *team = start_waiters(WAITERS, &stop);
    hand_over_and_back(WAITERS);
    stop_waiters(team, &stop);
}

static void a_notify_reaches_those_that_stand_aside(void **state)
{
    (void)state;
    atomic_uint stop = 0;
    add_the_feed();
    struct test_team *team = start_waiters(WAITERS, &stop);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    check_that_they_stay_aside(WAITERS + 1);
    stop_waiters(team, &stop);
    assert_int_equal(lull_progress_thread_stop(engine), 0);
}

static void an_exclusive_source_keeps_the_progress_thread_at_work(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_ONE_SHOT, .flags = LULL_SOURCE_EXCLUSIVE};
    add_the_feed();
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    keep_busy_until_they_nap(1);
    queue_add(&queue);
    for (unsigned item = 1; item <= ROUNDS; item++) {
        call(BUSY_CALLS);
        queue_push(&queue);
        test_await(&queue.handled, item);
        CHECK(still_nappers() == 0);
        still_advance(TEST_MS);
    }
    lull_source_remove(queue.source);
}

static _Thread_local bool lingers;

/* A pass reads the clock with its hazard pointer still on the last source, barred or not. */
TEST_WRAP(uint64_t, lull_ticks, (void))
{
    if (lingers) {
        test_sleep(TEST_MS);
    }
    return TEST_REAL(lull_ticks)();
}

static atomic_uint pollers;

static void poll_and_linger(void *stop, unsigned index)
{
    (void)index;
    call(1);
    lingers = true;
    count_call(&pollers);
    while (!test_is_set(stop)) {
        call(1);
    }
}

/* There is never a moment at which none of them is passing the source. */
static void the_progress_thread_starts_beside_a_crowd_of_pollers(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    atomic_uint stop = 0;
    lull_source *source = add_source((lull_source_options){
        .arg = &polls, .poll = count_poll, .flags = LULL_SOURCE_EXCLUSIVE | LULL_SOURCE_NOTIFIED});
    struct test_team *team = test_team_start(8, poll_and_linger, &stop);
    test_await(&pollers, 8);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    stop_waiters(team, &stop);
    lull_source_remove(source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(the_progress_thread_stands_aside_and_takes_over),
        ENGINE_TEST(it_also_stands_aside_for_one_wait_that_keeps_handling_events),
        ENGINE_TEST(so_do_long_waiters),
        ENGINE_TEST(a_notify_reaches_those_that_stand_aside),
        ENGINE_TEST(an_exclusive_source_keeps_the_progress_thread_at_work),
        ENGINE_TEST(the_progress_thread_starts_beside_a_crowd_of_pollers),
    };
    /* A spin would never use up its budget. */
    return TEST_RUN_UNDER("sleep", tests);
}
