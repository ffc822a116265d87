/* Waits in another library's loop on sched_yield(). Each pass and sleep advances a simulated clock.
 */
#include "support/support.h"

#include "wait/wait.h"
#include "wait/yield_loop.h"

#include "simulated_clock.h"

#include <string.h>

#define POLL_NS (2 * TEST_US)

static uintptr_t site;
static bool may_be_working;
static bool is_quota_tight;
static unsigned yields;
static uint64_t asleep_ns;
static uint64_t longest_sleep_ns;

TEST_WRAP(int, sched_getcpu, (void))
{
    return 0;
}

TEST_WRAP(uint64_t, lull_scheduler_preemptions, (void))
{
    return 0;
}

TEST_WRAP(bool, lull_quota_is_tight, (void))
{
    return is_quota_tight;
}

TEST_WRAP(int, sched_yield, (void))
{
    yields++;
    now += 300;
    return 0;
}

/* Nothing wakes these sleeps, so each must have a timeout. */
TEST_WRAP(bool, lull_futex_wait,
          (const _Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
           bool precise))
{
    (void)word;
    (void)expected;
    (void)shared;
    (void)precise;
    CHECK(deadline != LULL_FOREVER && deadline > now);
    asleep_ns += deadline - now;
    longest_sleep_ns = deadline - now > longest_sleep_ns ? deadline - now : longest_sleep_ns;
    now = deadline;
    return false;
}

static void reset_counts(void)
{
    yields = 0;
    asleep_ns = 0;
    longest_sleep_ns = 0;
}

/* Moves to a site that has no history, long after the last test. */
static int set_up(void **state)
{
    site++;
    now += 100 * TEST_SECOND;
    memset(lull_occupancy_row(0), 0, sizeof(struct lull_occupancy_row));
    may_be_working = false;
    is_quota_tight = false;
    reset_counts();
    return test_sysroot_create(state);
}

/* Runs the library's loop for `length`, and returns how late its last pass was. */
static uint64_t loop_for(uint64_t length)
{
    uint64_t until = now + length;
    while (now < until) {
        now += POLL_NS;
        lull_yield_loop_step(site, NULL, may_be_working, false);
    }
    return now - until;
}

static void a_short_wait_yields_as_the_library_would(void **state)
{
    (void)state;
    loop_for(TEST_MS);
    assert_int_equal(asleep_ns, 0);
    assert_in_range(yields, TEST_MS / POLL_NS / 2, TEST_MS / POLL_NS);
}

static void a_long_wait_sleeps_and_is_hardly_late(void **state)
{
    (void)state;
    assert_in_range(loop_for(TEST_SECOND), 0, TEST_SECOND / 20);
    assert_true(asleep_ns > 900 * TEST_MS);
}

static void check_that_a_new_wait_has_begun(void)
{
    assert_true(longest_sleep_ns > TEST_MS);
    reset_counts();
    loop_for(TEST_MS);
    assert_true(longest_sleep_ns < 100 * TEST_US);
}

static void work_between_two_calls_begins_a_new_wait(void **state)
{
    (void)state;
    loop_for(TEST_SECOND);
    now += 4 * POLL_NS;
    check_that_a_new_wait_has_begun();
}

static void another_site_begins_a_new_wait(void **state)
{
    (void)state;
    loop_for(TEST_SECOND);
    site++;
    check_that_a_new_wait_has_begun();
}

static void a_loop_that_may_be_working_does_not_sleep(void **state)
{
    (void)state;
    may_be_working = true;
    loop_for(200 * TEST_MS);
    is_quota_tight = true;
    loop_for(200 * TEST_MS);
    assert_int_equal(asleep_ns, 0);
    assert_in_range(yields, 200 * TEST_MS / POLL_NS, 400 * TEST_MS / POLL_NS);
}

static void beside_foreign_load_it_sleeps_only_briefly(void **state)
{
    (void)state;
    may_be_working = true;
    for (int round = 0; round < 100; round++) {
        lull_foreign_load_report(&lull_occupancy_row(0)->foreign_load, now - 3 * TEST_MS, now);
        loop_for(TEST_MS);
    }
    assert_in_range(longest_sleep_ns, 1, 100 * TEST_US);
}

static void after_many_quick_yields_only_a_slow_step_is_observed(void **state)
{
    (void)state;
    may_be_working = true;
    loop_for(TEST_MS);
    uint64_t heartbeat = LULL_GET(&lull_occupancy_row(0)->heartbeat);
    loop_for(TEST_MS);
    assert_int_equal(LULL_GET(&lull_occupancy_row(0)->heartbeat), heartbeat);
    now += 3 * TEST_MS;
    loop_for(4 * POLL_NS);
    assert_true(LULL_GET(&lull_occupancy_row(0)->heartbeat) > heartbeat + 3 * TEST_MS);
}

#define LOOP_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, test_sysroot_destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LOOP_TEST(a_short_wait_yields_as_the_library_would),
        LOOP_TEST(a_long_wait_sleeps_and_is_hardly_late),
        LOOP_TEST(work_between_two_calls_begins_a_new_wait),
        LOOP_TEST(another_site_begins_a_new_wait),
        LOOP_TEST(a_loop_that_may_be_working_does_not_sleep),
        LOOP_TEST(beside_foreign_load_it_sleeps_only_briefly),
        LOOP_TEST(after_many_quick_yields_only_a_slow_step_is_observed),
    };
    return TEST_RUN_UNDER("auto", tests);
}
