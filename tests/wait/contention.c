/* When a contender backs off, and when a signalled waiter pauses. The clock is simulated. */
#include "wait/contention.h"
#include "support/support.h"

#include <time.h>

/* The intervals between the waits of a loop that only locks, and of one that also works. */
#define TIGHT_NS 100
#define LOOSE_NS (2 * TEST_US)

static uint64_t now = 1000 * TEST_SECOND;
static unsigned sleeps;
static uintptr_t site;
static enum lull_peer owner;

TEST_WRAP(int, clock_gettime, (clockid_t clock, struct timespec *time))
{
    uint64_t ns = clock == CLOCK_MONOTONIC ? now += 10 : 0;
    *time = (struct timespec){(time_t)(ns / TEST_SECOND), (long)(ns % TEST_SECOND)};
    return 0;
}

TEST_WRAP(uint64_t, lull_scheduler_preemptions, (void))
{
    return 0;
}

TEST_WRAP(bool, lull_futex_wait,
          (const _Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
           bool precise))
{
    (void)word;
    (void)expected;
    (void)shared;
    (void)precise;
    CHECK(deadline != LULL_FOREVER);
    now = lull_max(now, deadline);
    sleeps++;
    return false;
}

static int set_up(void **state)
{
    (void)state;
    site++;
    sleeps = 0;
    owner = LULL_PEER_RUNNING;
    return 0;
}

static enum lull_peer locate(void *unused, int cpu)
{
    (void)unused;
    (void)cpu;
    return owner;
}

static void begin(struct lull_wait *wait, uint64_t deadline)
{
    lull_wait_begin(
        wait, (struct lull_wait_options){.deadline = deadline, .site = site, .locate = locate});
}

/* Returns how many of the waits backed off. */
static unsigned contend(unsigned waits, uint64_t interval)
{
    unsigned backoffs = 0;
    for (; waits > 0; waits--) {
        now += interval;
        uint64_t start = now;
        struct lull_wait wait;
        begin(&wait, LULL_FOREVER);
        lull_contention_begin(&wait);
        lull_wait_end(&wait);
        backoffs += now - start >= TEST_US;
    }
    return backoffs;
}

static void only_quick_waits_back_off_and_not_for_ever(void **state)
{
    (void)state;
    assert_int_equal(contend(100, LOOSE_NS), 0);
    assert_in_range(contend(100, TIGHT_NS), 90, 99);
    assert_in_range(contend(100, LOOSE_NS), 0, 6);
    assert_int_equal(sleeps, 0);
}

static void a_pause_another_lock_or_a_signal_ends_the_backoffs(void **state)
{
    (void)state;
    assert_int_not_equal(contend(10, TIGHT_NS), 0);
    assert_int_equal(contend(1, TEST_MS), 0);
    assert_int_not_equal(contend(10, TIGHT_NS), 0);
    site++;
    assert_int_equal(contend(1, TIGHT_NS), 0);
    assert_int_not_equal(contend(10, TIGHT_NS), 0);
    lull_contention_reset();
    assert_int_equal(contend(1, TIGHT_NS), 0);
}

static void a_backoff_does_not_spin_for_an_owner_that_is_not_running(void **state)
{
    (void)state;
    owner = LULL_PEER_NOT_RUNNING;
    assert_int_equal(contend(100, TIGHT_NS), 0);
}

static void a_backoff_sleeps_if_the_cpu_is_wanted_and_ends_at_the_deadline(void **state)
{
    (void)state;
    for (unsigned is_wanted = 0; is_wanted < 2; is_wanted++) {
        uint64_t deadline = now + TEST_US;
        struct lull_wait wait;
        begin(&wait, deadline);
        assert_int_equal(lull_wait_step(&wait), LULL_STEP_POLL);
        wait.observed.cpu_shared = is_wanted;
        lull_contention_back_off(&wait);
        assert_in_range(now, deadline, deadline + 100);
        assert_int_equal(sleeps, is_wanted);
    }
}

/* Returns how many of the waits paused. Each is signalled after its first step. */
static unsigned be_signalled(unsigned waits, bool more_signals_follow)
{
    unsigned pauses = 0;
    for (; waits > 0; waits--) {
        struct lull_wait wait;
        begin(&wait, LULL_FOREVER);
        lull_wait_step(&wait);
        bool is_likely = lull_batch_is_likely(&wait);
        lull_wait_end(&wait);
        if (is_likely) {
            lull_batch_report(&wait, more_signals_follow);
            pauses++;
        }
    }
    return pauses;
}

static void a_waiter_pauses_only_while_signals_come_in_bursts(void **state)
{
    (void)state;
    assert_int_equal(be_signalled(100, true), 100);
    assert_in_range(be_signalled(10000, false), 1, 20);
    assert_in_range(be_signalled(2000, true), 900, 2000);
    owner = LULL_PEER_NOT_RUNNING;
    site++;
    assert_int_equal(be_signalled(100, true), 0);
}

#define CONTENTION_TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONTENTION_TEST(only_quick_waits_back_off_and_not_for_ever),
        CONTENTION_TEST(a_pause_another_lock_or_a_signal_ends_the_backoffs),
        CONTENTION_TEST(a_backoff_does_not_spin_for_an_owner_that_is_not_running),
        CONTENTION_TEST(a_backoff_sleeps_if_the_cpu_is_wanted_and_ends_at_the_deadline),
        CONTENTION_TEST(a_waiter_pauses_only_while_signals_come_in_bursts),
    };
    return TEST_RUN_UNDER("auto", tests);
}
