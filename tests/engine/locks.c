/* A source's lock: poll modes, unlocking early, the caller's use of it, and the counters. */
#include "engine/queue.h"
#include "engine/types.h"

#include <errno.h>
#include <unistd.h>

static void pass_ten_times(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    for (int pass = 0; pass < 10; pass++) {
        CHECK(lull_progress(engine) >= 0);
    }
}

static void a_pass_moves_on_from_a_held_lock(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    struct queue queue = {.kind = QUEUE_NOTIFIED};
    queue_add(&queue);
    add_source((lull_source_options){.poll = count_poll, .arg = &polls});
    queue_push(&queue);
    assert_true(lull_source_trylock(queue.source));
    assert_false(lull_source_trylock(queue.source));
    test_team_run(1, pass_ten_times, NULL);
    assert_int_equal(polls, 10);
    lull_source_unlock(queue.source);
    for (int thread = 0; thread < 3; thread++) {
        test_team_run(1, pass_ten_times, NULL);
    }
    assert_int_equal(lull_source_counter_read(queue.source, LULL_SOURCE_LOST_LOCKS), 10);
    assert_int_equal(lull_source_counter_read(queue.source, LULL_SOURCE_POLLS), 30);
    assert_int_equal(lull_source_counter_read(queue.source, LULL_SOURCE_HITS), 1);
    assert_int_equal(lull_source_counter_read(queue.source, (lull_source_counter)3), 0);
    lull_source_remove(queue.source);

    lull_source *fresh = add_source((lull_source_options){.poll = count_poll, .arg = &polls});
    assert_int_equal(lull_source_counter_read(fresh, LULL_SOURCE_POLLS), 0);
    assert_int_equal(lull_source_counter_read(fresh, LULL_SOURCE_LOST_LOCKS), 0);
    assert_string_equal(lull_source_counter_name(LULL_SOURCE_LOST_LOCKS), "lost_locks");
    assert_null(lull_source_counter_name(LULL_SOURCE_LOST_LOCKS + 1));
}

static void pass_many_times(void *arg, unsigned index)
{
    for (int round = 0; round < 100; round++) {
        pass_ten_times(arg, index);
    }
}

static void counters_add_up_over_many_threads(void **state)
{
    enum {
        THREADS = 70
    };
    (void)state;
    atomic_uint polls = 0;
    lull_source *source = add_source((lull_source_options){.poll = count_poll, .arg = &polls});
    test_team_run(THREADS, pass_many_times, NULL);
    assert_int_equal(lull_source_counter_read(source, LULL_SOURCE_POLLS), polls);
    assert_int_equal(lull_source_counter_read(source, LULL_SOURCE_LOST_LOCKS),
                     THREADS * 1000 - polls);
}

static void waiting_for_the_lock_can_time_out(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    lull_source *source = add_source((lull_source_options){.poll = count_poll, .arg = &polls});
    assert_int_equal(lull_source_lock(source, 0), 0);
    CHECK_ERROR(lull_source_lock(source, 0), -ETIMEDOUT, "");
    uint64_t deadline = lull_now() + TEST_MS;
    CHECK_ERROR(lull_source_lock(source, deadline), -ETIMEDOUT, "");
    assert_true(lull_now() >= deadline);
    lull_source_unlock(source);
    assert_int_equal(lull_source_lock(source, LULL_FOREVER), 0);
    lull_source_unlock(source);
}

static void lock_or_poll(void *arg, unsigned index)
{
    struct queue *queue = arg;
    uint64_t random = test_seed(index);
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);) {
        CHECK(lull_source_lock(queue->source, LULL_FOREVER) == 0);
        queue_touch(queue);
        test_random_pause(&random);
        queue_push(queue);
        lull_source_unlock(queue->source);
        CHECK(lull_progress(engine) >= 0);
    }
}

static void callers_and_pollers_exclude_each_other(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_ARM_LAST};
    queue_add(&queue);
    test_team_run(4, lock_or_poll, &queue);
    progress_to(&queue.handled, queue.pushed);
    lull_source_remove(queue.source);
}

static unsigned holders;

static void hold_lock_for(uint64_t ns)
{
    CHECK(holders++ == 0);
    test_sleep(ns);
    holders--;
}

static int handle_a_slow_batch(lull_source *source, void *polls)
{
    hold_lock_for(TEST_MS);
    count_call(polls);
    if (atomic_load((atomic_uint *)polls) % 2 == 0) {
        lull_source_unlock(source);
    }
    return 1;
}

/* Some of the waits end at their deadline, at about the time of a handoff. */
static void lock_with_and_without_deadlines(void *source, unsigned index)
{
    uint64_t random = test_seed(index);
    for (int round = 0; round < 20; round++) {
        int result = lull_source_lock(source, lull_now() + test_below(&random, 2 * TEST_MS));
        if (result == -ETIMEDOUT) {
            result = lull_source_lock(source, LULL_FOREVER);
        }
        CHECK(result == 0);
        hold_lock_for(test_below(&random, 200 * TEST_US));
        lull_source_unlock(source);
        test_random_pause(&random);
    }
}

static void a_stream_of_events_does_not_keep_the_lock_from_callers(void **state)
{
    (void)state;
    atomic_uint polls = 0;
    lull_source *source = add_source((lull_source_options){
        .poll = handle_a_slow_batch, .arg = &polls, .flags = LULL_SOURCE_NOTIFIED});
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    for (int round = 0; round < 50; round++) {
        test_await(&polls, atomic_load(&polls) + 1);
        assert_int_equal(lull_source_lock(source, LULL_FOREVER), 0);
        lull_source_unlock(source);
    }
    test_team_run(3, lock_with_and_without_deadlines, source);
    test_await(&polls, atomic_load(&polls) + 1);
    lull_source_remove(source);
}

static void the_leader_arms_again_after_the_callers_unlock(void **state)
{
    (void)state;
    struct queue queue = {.kind = QUEUE_ARM_LAST};
    queue_add(&queue);
    struct test_team *team = start_waiters(2, &queue.handled);
    for (int round = 0; round < 3; round++) {
        test_await(&queue.armed, 1);
        test_team_await_sleep(team);
        assert_int_equal(lull_source_lock(queue.source, LULL_FOREVER), 0);
        queue_touch(&queue);
        lull_source_unlock(queue.source);
    }
    test_await(&queue.armed, 1);
    queue_push(&queue);
    test_team_join(team);
    lull_source_remove(queue.source);
}

static void work_behind_a_held_lock_is_done_after_the_unlock(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < QUEUE_KINDS; kind++) {
        struct queue queue = {.kind = (enum queue_kind)kind, .has_pending = kind % 2 == 0};
        queue_add(&queue);
        assert_true(lull_source_trylock(queue.source));
        struct test_team *team = start_waiters(2, &queue.handled);
        queue_push(&queue);
        test_team_await_sleep(team);
        assert_int_equal(queue.handled, 0);
        lull_source_unlock(queue.source);
        test_team_join(team);
        lull_source_remove(queue.source);
    }
}

struct blocked_poll {
    bool unlocks;
    atomic_uint entered;
    atomic_uint may_leave;
};

/* The first poll does not return until the test allows it to. */
static int block_first_poll(lull_source *source, void *arg)
{
    struct blocked_poll *blocked = arg;
    if (blocked->unlocks) {
        lull_source_unlock(source);
    }
    if (atomic_fetch_add(&blocked->entered, 1) == 0) {
        test_await(&blocked->may_leave, 1);
    }
    return 0;
}

static bool polls_overlap(const char *setting, unsigned flags, bool unlocks)
{
    test_setenv("LULL_POLL_MODE", setting);
    lull_engine_destroy(engine);
    CHECK(lull_engine_create(NULL, &engine) == 0);
    struct blocked_poll blocked = {.unlocks = unlocks};
    lull_source *source = add_source(
        (lull_source_options){.poll = block_first_poll, .arg = &blocked, .flags = flags});
    struct test_team *team = test_team_start(1, pass_ten_times, NULL);
    test_await(&blocked.entered, 1);
    full_pass();
    bool overlap = atomic_load(&blocked.entered) > 1;
    atomic_store(&blocked.may_leave, 1);
    test_team_join(team);
    lull_source_remove(source);
    test_setenv("LULL_POLL_MODE", NULL);
    return overlap;
}

static void only_a_thread_safe_source_is_polled_in_parallel(void **state)
{
    (void)state;
    const unsigned safe = LULL_SOURCE_THREAD_SAFE;
    assert_false(polls_overlap(NULL, 0, false));
    assert_false(polls_overlap(NULL, safe, false));
    assert_false(polls_overlap(NULL, safe | LULL_SOURCE_EXCLUSIVE, false));
    assert_false(polls_overlap("exclusive", safe, false));
    assert_false(polls_overlap("unserialized", 0, false));
    assert_false(polls_overlap("unserialized", safe | LULL_SOURCE_SERIALIZED, false));
    assert_true(polls_overlap("unserialized", safe, false));
    assert_true(polls_overlap("serialized", safe | LULL_SOURCE_UNSERIALIZED, false));
    assert_true(polls_overlap(NULL, 0, true));
}

static void a_poll_that_unlocked_leaves_the_next_holder_alone(void **state)
{
    (void)state;
    struct blocked_poll blocked = {.unlocks = true};
    lull_source *source =
        add_source((lull_source_options){.poll = block_first_poll, .arg = &blocked});
    struct test_team *team = test_team_start(1, pass_ten_times, NULL);
    test_await(&blocked.entered, 1);
    assert_true(lull_source_trylock(source));
    atomic_store(&blocked.may_leave, 1);
    test_team_join(team);
    assert_int_equal(blocked.entered, 1);
    assert_false(lull_source_trylock(source));
    lull_source_unlock(source);
}

static int unlock_and_lock_again(lull_source *source, void *arg)
{
    (void)arg;
    CHECK(!lull_source_trylock(source));
    lull_source_unlock(source);
    CHECK(lull_source_lock(source, 0) == 0);
    lull_source_unlock(source);
    return 1;
}

static void a_handler_may_take_the_lock_to_post(void **state)
{
    (void)state;
    add_source((lull_source_options){.poll = unlock_and_lock_again});
    assert_int_equal(lull_progress(engine), 1);
    assert_int_equal(lull_progress(engine), 1);
}

static void the_lock_does_not_keep_out_unserialized_pollers(void **state)
{
    (void)state;
    struct queue queue = {.flags = LULL_SOURCE_THREAD_SAFE | LULL_SOURCE_UNSERIALIZED,
                          .unlocks_early = true};
    queue_add(&queue);
    queue_push(&queue);
    assert_true(lull_source_trylock(queue.source));
    assert_int_equal(lull_progress(engine), 1);
    assert_false(lull_source_trylock(queue.source));
    lull_source_unlock(queue.source);
    lull_source_remove(queue.source);
}

static struct {
    int fd;
    atomic_uint items;
    atomic_uint taken;
    atomic_uint handled;
} feed;

/* Adds the first item while the leader arms, once the other waiter has become a follower. */
static int arm_and_feed(void *arg)
{
    (void)arg;
    event_fd_drain(feed.fd);
    if (atomic_load(&feed.taken) == 0 && atomic_load(&feed.items) == 0) {
        test_await(&engine->followers.count, 1);
        atomic_store(&feed.items, 1);
    }
    return 0;
}

static bool feed_has_item(void *arg)
{
    (void)arg;
    return atomic_load(&feed.items) != 0;
}

static int outlast_the_second_item(lull_source *source, void *arg)
{
    (void)arg;
    if (!test_take_one(&feed.items)) {
        return 0;
    }
    bool is_first = atomic_fetch_add(&feed.taken, 1) == 0;
    lull_source_unlock(source);
    if (is_first) {
        test_await(&feed.handled, 1);
    }
    atomic_fetch_add(&feed.handled, 1);
    return 1;
}

static void an_unlock_in_the_leaders_final_poll_lets_a_follower_work(void **state)
{
    (void)state;
    atomic_uint stop = 0;
    feed.fd = event_fd_create();
    atomic_store(&feed.taken, 0);
    atomic_store(&feed.handled, 0);
    lull_source *source = add_source((lull_source_options){.poll = outlast_the_second_item,
                                                           .pending = feed_has_item,
                                                           .arm = arm_and_feed,
                                                           .fd = feed.fd});
    struct test_team *team = start_waiters(2, &stop);
    test_await(&feed.taken, 1);
    atomic_store(&feed.items, 1);
    event_fd_signal(feed.fd);
    test_await(&feed.handled, 2);
    stop_waiters(team, &stop);
    lull_source_remove(source);
    close(feed.fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_pass_moves_on_from_a_held_lock),
        ENGINE_TEST(counters_add_up_over_many_threads),
        ENGINE_TEST(waiting_for_the_lock_can_time_out),
        ENGINE_TEST(callers_and_pollers_exclude_each_other),
        ENGINE_TEST(a_stream_of_events_does_not_keep_the_lock_from_callers),
        ENGINE_TEST(the_leader_arms_again_after_the_callers_unlock),
        ENGINE_TEST(work_behind_a_held_lock_is_done_after_the_unlock),
        ENGINE_TEST(only_a_thread_safe_source_is_polled_in_parallel),
        ENGINE_TEST(a_poll_that_unlocked_leaves_the_next_holder_alone),
        ENGINE_TEST(an_unlock_in_the_leaders_final_poll_lets_a_follower_work),
        ENGINE_TEST(a_handler_may_take_the_lock_to_post),
        ENGINE_TEST(the_lock_does_not_keep_out_unserialized_pollers),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
