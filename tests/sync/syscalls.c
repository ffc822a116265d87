/* The system calls that waits and notifies make, and the counters that report them. */
#include "support/kernel.h"

#include <lull/lull.h>

#include <errno.h>

static lull_event event;
static atomic_uint flag;

static int set_up(void **state)
{
    (void)state;
    test_use_policy("auto");
    atomic_store(&flag, 0);
    return lull_event_init(&event, 0);
}

static void check_notify_is_free(void)
{
    unsigned before = test_all_calls();
    for (int round = 0; round < 200; round++) {
        lull_event_notify(&event);
        lull_event_notify_one(&event);
    }
    assert_int_equal(test_all_calls(), before);
}

static void wait_for_flag(void *unused, unsigned index)
{
    (void)index;
    (void)unused;
    CHECK(lull_event_wait(&event, test_is_set, &flag, LULL_FOREVER) == 0);
}

static void notify_makes_no_call_when_nobody_sleeps(void **state)
{
    (void)state;
    check_notify_is_free();
    assert_int_equal(lull_event_wait(&event, test_never, NULL, lull_now() + 2 * TEST_MS),
                     -ETIMEDOUT);
    check_notify_is_free();

    struct test_team *team = test_team_start(3, wait_for_flag, NULL);
    test_team_await_sleep(team);
    uint64_t counted = lull_counter_read(LULL_COUNTER_WAKEUPS);
    unsigned made = test_calls[TEST_CALL_FUTEX_WAKE];
    atomic_store(&flag, 1);
    lull_event_notify(&event);
    test_team_join(team);
    assert_int_equal(test_calls[TEST_CALL_FUTEX_WAKE], made + 1);
    assert_int_equal(lull_counter_read(LULL_COUNTER_WAKEUPS), counted + 1);
    check_notify_is_free();
}

static void a_spinner_costs_the_notifier_no_call(void **state)
{
    (void)state;
    test_use_policy("spin");
    struct test_team *team = test_team_start(1, wait_for_flag, NULL);
    test_sleep(2 * TEST_MS);
    check_notify_is_free();
    atomic_store(&flag, 1);
    test_team_join(team);
}

static void notify_one_wakes_one(void **state)
{
    (void)state;
    test_use_policy("sleep");
    uint64_t sleeps = lull_counter_read(LULL_COUNTER_SLEEPS);
    struct test_team *team = test_team_start(4, wait_for_flag, NULL);
    for (uint64_t expected = sleeps + 4; expected < sleeps + 7; expected++) {
        while (lull_counter_read(LULL_COUNTER_SLEEPS) < expected) {
            test_team_await_sleep(team);
        }
        test_team_await_sleep(team);
        assert_int_equal(lull_counter_read(LULL_COUNTER_SLEEPS), expected);
        lull_event_notify_one(&event);
    }
    atomic_store(&flag, 1);
    lull_event_notify(&event);
    test_team_join(team);
}

static struct test_team *sleeper;

static void notify_and_await_the_sleeper(enum test_call call)
{
    if (call == TEST_CALL_FUTEX_WAKE) {
        test_before_call = NULL;
        atomic_store(&flag, 1);
        lull_event_notify(&event);
        test_team_join(sleeper);
    }
}

/* This happens when a safepoint's signal stops a notifier just before its system call. */
static void a_stalled_notify_does_not_block_another(void **state)
{
    (void)state;
    sleeper = test_team_start(1, wait_for_flag, NULL);
    test_team_await_sleep(sleeper);
    test_before_call = notify_and_await_the_sleeper;
    lull_event_notify(&event);
    assert_int_equal(flag, 1);
}

static void notify_now(enum test_call call)
{
    if (call == TEST_CALL_FUTEX_WAIT) {
        test_before_call = NULL;
        (atomic_fetch_add(&flag, 1) == 0 ? lull_event_notify : lull_event_notify_one)(&event);
    }
}

static void a_notify_just_before_the_sleep_is_seen(void **state)
{
    (void)state;
    for (unsigned least = 1; least <= 2; least++) {
        test_before_call = notify_now;
        assert_int_equal(lull_event_wait(&event, test_threshold_reached,
                                         &(struct test_threshold){&flag, least}, LULL_FOREVER),
                         0);
    }
}

enum {
    COUNTERS = LULL_COUNTER_SLEEP_NS + 1
};

static void time_out(void *arg, unsigned index)
{
    (void)index;
    uint64_t *increase = arg;
    uint64_t before[COUNTERS];
    for (int counter = 0; counter < COUNTERS; counter++) {
        before[counter] = lull_counter_read((lull_counter)counter);
    }
    uint64_t start = lull_now();
    CHECK(lull_event_wait(&event, test_never, NULL, start + 200 * TEST_MS) == -ETIMEDOUT);
    uint64_t length = lull_now() - start;
    for (int counter = 0; counter < COUNTERS; counter++) {
        increase[counter] = lull_counter_read((lull_counter)counter) - before[counter];
    }
    CHECK(increase[LULL_COUNTER_YIELDS] == test_calls[TEST_CALL_YIELD]);
    CHECK(increase[LULL_COUNTER_SLEEPS] == test_calls[TEST_CALL_FUTEX_WAIT]);
    CHECK(increase[LULL_COUNTER_SPIN_NS] + increase[LULL_COUNTER_YIELD_NS] +
              increase[LULL_COUNTER_SLEEP_NS] <=
          length);
}

static void each_forced_policy_does_one_thing(void **state)
{
    (void)state;
    const char *policies[] = {"spin", "yield", "sleep"};
    for (int policy = 0; policy < 3; policy++) {
        uint64_t increase[COUNTERS];
        test_use_policy(policies[policy]);
        test_team_run(1, time_out, increase);
        for (int action = 0; action < 3; action++) {
            assert_int_equal(increase[LULL_COUNTER_SPINS + action] > 0, action == policy);
            assert_int_equal(increase[LULL_COUNTER_SPIN_NS + action] > 0, action == policy);
        }
    }
}

static void a_long_wait_is_one_sleep(void **state)
{
    (void)state;
    uint64_t increase[COUNTERS];
    uint64_t sleeps = lull_counter_read(LULL_COUNTER_SLEEPS);
    test_team_run(1, time_out, increase);
    assert_int_equal(increase[LULL_COUNTER_SLEEPS], 1);
    assert_int_equal(lull_counter_read(LULL_COUNTER_SLEEPS), sleeps + 1);
}

static void counters_have_names(void **state)
{
    (void)state;
    const char *names[COUNTERS] = {"spins",   "yields",   "sleeps",  "wakeups",
                                   "spin_ns", "yield_ns", "sleep_ns"};
    for (int counter = 0; counter < COUNTERS; counter++) {
        assert_string_equal(lull_counter_name((lull_counter)counter), names[counter]);
    }
    const int unknown[] = {COUNTERS, -1, 1000};
    for (size_t index = 0; index < TEST_COUNT(unknown); index++) {
        assert_null(lull_counter_name((lull_counter)unknown[index]));
        assert_int_equal(lull_counter_read((lull_counter)unknown[index]), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(notify_makes_no_call_when_nobody_sleeps, set_up),
        cmocka_unit_test_setup(a_spinner_costs_the_notifier_no_call, set_up),
        cmocka_unit_test_setup(notify_one_wakes_one, set_up),
        cmocka_unit_test_setup(a_stalled_notify_does_not_block_another, set_up),
        cmocka_unit_test_setup(a_notify_just_before_the_sleep_is_seen, set_up),
        cmocka_unit_test_setup(each_forced_policy_does_one_thing, set_up),
        cmocka_unit_test_setup(a_long_wait_is_one_sleep, set_up),
        cmocka_unit_test(counters_have_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
