/* How long waits spin and sleep. Each poll and each sleep advances a simulated clock. */
#include "support/support.h"

#include "wait/occupancy.h"

#include "simulated_clock.h"

#include <lull/lull.h>

#include <errno.h>
#include <sched.h>

static unsigned sleeps;
static unsigned yields;
static uint64_t yield_ns = 300;
static bool is_contended; /* another thread runs during each yield */
static bool is_shared;    /* and that thread waits in lull too */

TEST_WRAP(int, sched_yield, (void))
{
    static struct lull_participant other;
    if (is_shared) {
        lull_participant_stamp(&other, lull_occupancy_row(0), now);
    }
    now += yield_ns;
    yields++;
    return 0;
}

TEST_WRAP(int, sched_getcpu, (void))
{
    return 0;
}

TEST_WRAP(uint64_t, lull_scheduler_preemptions, (void))
{
    return is_contended ? yields : 0;
}

TEST_WRAP(bool, lull_futex_wait,
          (const _Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
           bool precise))
{
    (void)word;
    (void)expected;
    (void)shared;
    const uint64_t default_slack = 50 * TEST_US;
    CHECK(deadline != LULL_FOREVER);
    now = (deadline > now ? deadline : now) + (precise ? 0 : default_slack);
    sleeps++;
    return false;
}

static bool time_has_come(void *time)
{
    now += 200;
    return now >= *(const uint64_t *)time;
}

/* Returns how late the wait was. */
static uint64_t wait_for(uint64_t length)
{
    uint64_t time = now + length;
    CHECK(lull_poll_until(time_has_come, &time, LULL_FOREVER) == 0);
    return now - time;
}

static void lateness_stays_in_proportion(void **state)
{
    (void)state;
    const uint64_t shortest_sleep = 11 * TEST_US;
    for (uint64_t length = 100; length < 20 * TEST_SECOND; length += length / 9) {
        uint64_t late = wait_for(length);
        assert_true(late <= length / 10 + shortest_sleep);
        assert_true(late <= 10 * TEST_MS + 5 * shortest_sleep);
    }
}

static void a_long_wait_polls_about_a_hundred_times_a_second(void **state)
{
    (void)state;
    sleeps = 0;
    wait_for(10 * TEST_SECOND);
    assert_in_range(sleeps, 900, 1200);
}

static void a_timed_sleep_ends_at_the_deadline(void **state)
{
    (void)state;
    uint64_t never = LULL_FOREVER;
    uint64_t deadline = now + TEST_SECOND;
    assert_int_equal(lull_poll_until(time_has_come, &never, deadline), -ETIMEDOUT);
    assert_in_range(now, deadline, deadline + 60 * TEST_US);
}

static uint64_t busy_ns(void)
{
    return lull_counter_read(LULL_COUNTER_SPIN_NS) + lull_counter_read(LULL_COUNTER_YIELD_NS);
}

static void long_waits_stop_the_spinning_and_short_ones_restore_it(void **state)
{
    (void)state;
    uint64_t before = busy_ns();
    for (int round = 0; round < 1000; round++) {
        wait_for(5 * TEST_MS);
    }
    assert_true(busy_ns() - before < 1000 * 2 * TEST_US);
    sleeps = 0;
    for (int round = 0; round < 1000; round++) {
        wait_for(5 * TEST_US);
    }
    assert_true(sleeps < 200);
}

static unsigned count_sleeps(uint64_t length, bool peer_is_elsewhere)
{
    unsigned waits_that_slept = 0;
    for (int round = 0; round < 300; round++) {
        sleeps = 0;
        lull_wait_hint(peer_is_elsewhere ? sched_getcpu() + 1 : -1);
        wait_for(length);
        waits_that_slept += sleeps != 0;
    }
    return waits_that_slept;
}

static void a_free_cpu_is_kept_until_a_wake_up_is_small_beside_the_wait(void **state)
{
    (void)state;
    assert_true(count_sleeps(200 * TEST_US, true) <= 5);
    uint64_t before = busy_ns();
    assert_int_equal(count_sleeps(5 * TEST_MS, true), 300);
    assert_true(busy_ns() - before < 300 * 10 * TEST_US);
    assert_int_equal(count_sleeps(200 * TEST_US, false), 300);
}

static void a_cpu_that_only_waiters_share_is_kept_too(void **state)
{
    (void)state;
    yield_ns = 2 * TEST_US;
    is_contended = is_shared = true;
    assert_true(count_sleeps(200 * TEST_US, true) <= 5);
    uint64_t before = busy_ns();
    assert_int_equal(count_sleeps(TEST_MS, true), 300);
    assert_true(busy_ns() - before < 300 * 20 * TEST_US);
    assert_int_equal(count_sleeps(200 * TEST_US, false), 300);

    /* A thread that does not wait has work for the CPU. */
    is_shared = false;
    now += TEST_SECOND;
    assert_int_equal(count_sleeps(200 * TEST_US, true), 300);
    is_contended = false;
    yield_ns = 300;
}

static bool other_time_has_come(void *time)
{
    return time_has_come(time) && now > 0;
}

static void slow_waits_at_one_site_leave_another_spinning(void **state)
{
    (void)state;
    unsigned sleeps_in_short_waits = 0;
    for (int round = 0; round < 100; round++) {
        for (int slow = 0; slow < 10; slow++) {
            wait_for(5 * TEST_MS);
        }
        uint64_t time = now + 10 * TEST_US;
        sleeps = 0;
        assert_int_equal(lull_poll_until(other_time_has_come, &time, LULL_FOREVER), 0);
        sleeps_in_short_waits += sleeps;
    }
    assert_int_equal(sleeps_in_short_waits, 0);
    wait_for(5 * TEST_US);
    wait_for(5 * TEST_US);
}

static void a_waiter_that_serves_requests_never_sleeps(void **state)
{
    (void)state;
    lull_waiter waiter;
    sleeps = 0;
    lull_waiter_begin(&waiter, NULL, LULL_FOREVER);
    for (int request = 0; request < 10000; request++) {
        for (uint64_t time = now + 5 * TEST_US; !time_has_come(&time);) {
            assert_int_equal(lull_waiter_idle(&waiter), 0);
        }
        lull_waiter_progress(&waiter);
    }
    assert_int_equal(sleeps, 0);
    for (uint64_t time = now + TEST_MS; !time_has_come(&time);) {
        assert_int_equal(lull_waiter_idle(&waiter), 0);
    }
    lull_waiter_end(&waiter);
    assert_int_not_equal(sleeps, 0);
}

static void a_stream_of_requests_does_not_hide_the_deadline(void **state)
{
    (void)state;
    lull_waiter waiter;
    uint64_t deadline = now + 100 * TEST_MS;
    lull_waiter_begin(&waiter, NULL, deadline);
    while (lull_waiter_idle(&waiter) == 0) {
        now += TEST_MS;
        lull_waiter_progress(&waiter);
    }
    lull_waiter_end(&waiter);
    assert_in_range(now, deadline, deadline + 2 * TEST_MS);
}

static unsigned yields_in_short_waits(unsigned waits)
{
    unsigned before = yields;
    for (unsigned round = 0; round < waits; round++) {
        wait_for(500);
    }
    return yields - before;
}

static void short_waits_yield_rarely_alone_and_often_on_a_contended_cpu(void **state)
{
    (void)state;
    yields_in_short_waits(1000);
    assert_in_range(yields_in_short_waits(10000), 15, 25);
    yield_ns = 4 * TEST_US;
    is_contended = true;
    assert_in_range(yields_in_short_waits(10000), 9000, 10000);
    /* Simulate a machine whose yields are slow even when no other thread runs. */
    is_contended = false;
    yields_in_short_waits(1000);
    assert_in_range(yields_in_short_waits(10000), 15, 25);
    yield_ns = 300;
}

/*
 * Makes waits that are short enough to spin through, under a quota of half a CPU. Returns the
 * percentage of the time that was spent spinning or yielding.
 */
static uint64_t spin_share(bool throttled)
{
    static unsigned throttles;
    uint64_t start = now;
    uint64_t before = busy_ns();
    for (int period = 0; period < 5; period++) {
        throttles += throttled;
        test_sysroot_write("cg/cpu.stat", "nr_periods 1\nnr_throttled %u\n", throttles);
        for (uint64_t end = now + 100 * TEST_MS; now < end; now += 15 * TEST_US) {
            wait_for(15 * TEST_US);
        }
    }
    return (busy_ns() - before) * 100 / (now - start);
}

static void a_tight_quota_stops_the_spinning(void **state)
{
    (void)state;
    test_sysroot_write("proc/self/cgroup", "0::/\n");
    test_sysroot_write("proc/self/mountinfo", "1 1 0:1 / /cg rw - cgroup2 none rw\n");
    test_sysroot_write("cg/cpu.max", "50000 100000\n");
    assert_true(spin_share(false) > 40);
    spin_share(true);
    assert_true(spin_share(true) <= 5);
    test_sysroot_write("cg/cpu.max", "max 100000\n");
    assert_true(spin_share(false) > 30);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SYSROOT(lateness_stays_in_proportion),
        TEST_WITH_SYSROOT(a_long_wait_polls_about_a_hundred_times_a_second),
        TEST_WITH_SYSROOT(a_timed_sleep_ends_at_the_deadline),
        TEST_WITH_SYSROOT(a_free_cpu_is_kept_until_a_wake_up_is_small_beside_the_wait),
        TEST_WITH_SYSROOT(a_cpu_that_only_waiters_share_is_kept_too),
        TEST_WITH_SYSROOT(long_waits_stop_the_spinning_and_short_ones_restore_it),
        TEST_WITH_SYSROOT(slow_waits_at_one_site_leave_another_spinning),
        TEST_WITH_SYSROOT(a_waiter_that_serves_requests_never_sleeps),
        TEST_WITH_SYSROOT(a_stream_of_requests_does_not_hide_the_deadline),
        TEST_WITH_SYSROOT(short_waits_yield_rarely_alone_and_often_on_a_contended_cpu),
        TEST_WITH_SYSROOT(a_tight_quota_stops_the_spinning),
    };
    return TEST_RUN_UNDER("auto", tests);
}
