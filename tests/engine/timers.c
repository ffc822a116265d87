/* Timers on the real clock wake sleeping threads, never fire early, and fire one at a time. */
#include "engine/fixture.h"

#include <errno.h>

static void a_refused_timer_is_never_called(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    lull_timer_options options = {.size = sizeof options, .release = count_call, .arg = &calls};
    CHECK_ERROR(lull_timer_add(engine, &options, NULL), -EINVAL, "fire");
    full_pass();
    assert_int_equal(calls, 0);
}

struct timer_counts {
    atomic_uint fires;
    atomic_uint releases;
};

static void fire_three_times(lull_timer *timer, void *arg)
{
    struct timer_counts *counts = arg;
    unsigned fires = atomic_fetch_add(&counts->fires, 1) + 1;
    CHECK(atomic_load(&counts->releases) == 0);
    if (fires == 1) {
        lull_timer_set(timer, lull_now() + 100 * TEST_US, 100 * TEST_US);
    } else if (fires == 3) {
        lull_timer_set(timer, LULL_FOREVER, 0);
    }
}

static void count_release(void *counts)
{
    count_call(&((struct timer_counts *)counts)->releases);
}

static void a_timer_without_a_handle_is_removed_when_it_is_not_due_again(void **state)
{
    (void)state;
    struct timer_counts counts = {0};
    lull_timer_options options = {
        .size = sizeof options, .fire = fire_three_times, .release = count_release, .arg = &counts};
    assert_int_equal(lull_timer_add(engine, &options, NULL), 0);
    progress_to(&counts.releases, 1);
    assert_int_equal(counts.fires, 3);
}

static void a_timer_with_a_handle_lasts(void **state)
{
    (void)state;
    struct timer_counts counts = {0};
    lull_timer *timer = add_timer(
        (lull_timer_options){.fire = fire_three_times, .release = count_release, .arg = &counts});
    progress_to(&counts.fires, 3);
    assert_int_equal(lull_progress_until(engine, test_never, NULL, lull_now() + TEST_MS),
                     -ETIMEDOUT);
    lull_timer_set(timer, 0, 0);
    progress_to(&counts.fires, 4);
    assert_int_equal(counts.releases, 0);
    lull_timer_remove(timer);
    assert_int_equal(counts.releases, 1);
}

static void fire_again_at_once(lull_timer *timer, void *fires)
{
    count_call(fires);
    lull_timer_set(timer, 0, 0);
}

static void a_timer_that_is_always_due_does_not_hold_up_the_pass(void **state)
{
    (void)state;
    atomic_uint fires[2] = {0};
    add_timer((lull_timer_options){.fire = fire_again_at_once, .arg = &fires[0]});
    add_timer((lull_timer_options){.fire = count_fire, .arg = &fires[1], .period_ns = 1});
    progress_to(&fires[0], 100);
    progress_to(&fires[1], 100);
}

struct timed_event {
    lull_timer *timer;
    uint64_t deadline;
    atomic_uint fires;
};

/* Not atomic, so that TSan checks that callbacks on different threads are ordered. */
static unsigned total_fires;

static void fire_on_time(lull_timer *timer, void *arg)
{
    (void)timer;
    struct timed_event *event = arg;
    CHECK(lull_now() >= event->deadline);
    uint64_t random = total_fires++;
    test_random_pause(&random);
    count_call(&event->fires);
}

struct setters {
    struct timed_event events[3];
    bool make_progress;
};

/* Sets a distant deadline first, so that the leader has to be woken for the near one. */
static void set_and_await(void *arg, unsigned index)
{
    struct setters *setters = arg;
    struct timed_event *event = &setters->events[index];
    uint64_t random = test_seed(index);
    event->timer = add_timer(
        (lull_timer_options){.fire = fire_on_time, .arg = event, .deadline = LULL_FOREVER});
    for (struct test_budget budget = test_budget(80 * TEST_MS); test_budget_left(&budget);) {
        lull_timer_set(event->timer, lull_now() + 3600 * TEST_SECOND, 0);
        test_random_pause(&random);
        event->deadline = lull_now() + test_below(&random, 2) * test_below(&random, 400 * TEST_US);
        lull_timer_set(event->timer, event->deadline, 0);
        (setters->make_progress ? progress_to : test_await)(&event->fires, budget.rounds);
        CHECK(atomic_load(&event->fires) == budget.rounds);
    }
    lull_timer_remove(event->timer);
}

static void a_nearer_deadline_reaches_the_sleepers(void **state)
{
    (void)state;
    for (unsigned waiters = 1; waiters <= 3; waiters += 2) {
        atomic_uint stop = 0;
        struct test_team *team = start_waiters(waiters, &stop);
        test_team_run(1, set_and_await, &(struct setters){0});
        stop_waiters(team, &stop);
    }
}

static void each_waiter_is_woken_for_its_own_timer(void **state)
{
    (void)state;
    struct setters setters = {.make_progress = true};
    total_fires = 0;
    test_team_run(3, set_and_await, &setters);
    assert_int_equal(total_fires,
                     setters.events[0].fires + setters.events[1].fires + setters.events[2].fires);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_refused_timer_is_never_called),
        ENGINE_TEST(a_timer_without_a_handle_is_removed_when_it_is_not_due_again),
        ENGINE_TEST(a_timer_with_a_handle_lasts),
        ENGINE_TEST(a_timer_that_is_always_due_does_not_hold_up_the_pass),
        ENGINE_TEST(a_nearer_deadline_reaches_the_sleepers),
        ENGINE_TEST(each_waiter_is_woken_for_its_own_timer),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
