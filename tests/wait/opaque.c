/*
 * Opaque waits, whose polls are made by another library, and nonblocking polls. Each poll and each
 * sleep advances a simulated clock.
 */
#include "support/support.h"

#include "wait/idle.h"
#include "wait/nonblocking.h"

#include "simulated_clock.h"

#define IDLE_POLL_NS 100
#define SLOW_POLL_NS (100 * TEST_US)

static struct lull_eventcount eventcount;
static struct lull_wait wait;
static unsigned sleeps;
static unsigned yields;
static uint64_t asleep_ns;
static unsigned wakeups;
static uint64_t notify_every_ns; /* or 0 */

/* Another thread on this CPU. It runs for `other_runs_ns` during each yield, unless that is 0. */
static struct lull_participant other;
static uint64_t other_runs_ns;

TEST_WRAP(int, sched_getcpu, (void))
{
    return 0;
}

TEST_WRAP(uint64_t, lull_scheduler_preemptions, (void))
{
    return 0;
}

static void let_other_run(void)
{
    lull_participant_stamp(&other, lull_occupancy_row(0), now);
    lull_participant_begin_work(&other, now);
    now += other_runs_ns;
}

TEST_WRAP(int, sched_yield, (void))
{
    yields++;
    if (other_runs_ns != 0) {
        let_other_run();
    }
    return 0;
}

TEST_WRAP(bool, lull_futex_wait,
          (const _Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
           bool precise))
{
    (void)expected;
    (void)shared;
    (void)precise;
    CHECK(deadline != LULL_FOREVER && deadline > now);
    bool is_woken =
        word == &eventcount.word && notify_every_ns != 0 && now + notify_every_ns < deadline;
    if (is_woken) {
        deadline = now + notify_every_ns;
        lull_eventcount_wake_all(&eventcount);
        wakeups++;
    }
    asleep_ns += deadline - now;
    now = deadline;
    sleeps++;
    return is_woken;
}

/* Begins a wait at a site that has no history, or at the previous site if `is_same_site`. */
static void begin(bool is_same_site)
{
    static uintptr_t site;
    site += !is_same_site;
    sleeps = yields = wakeups = 0;
    asleep_ns = 0;
    lull_wait_begin(&wait, (struct lull_wait_options){.deadline = LULL_FOREVER,
                                                      .site = site,
                                                      .eventcount = &eventcount,
                                                      .baseline = LULL_BASELINE_SPIN,
                                                      .is_opaque = true});
}

static void end(void)
{
    lull_wait_end(&wait);
    assert_int_equal(eventcount.count, 0);
}

/* Polls without success for `length`, and returns how late the last poll was. */
static uint64_t poll_for(uint64_t length)
{
    uint64_t until = now + length;
    while (now < until) {
        now += IDLE_POLL_NS;
        assert_int_equal(lull_wait_idle(&wait), 0);
    }
    return now - until;
}

static void poll_slowly(void)
{
    now += SLOW_POLL_NS;
    lull_wait_idle(&wait);
}

static void a_free_cpu_is_kept_for_20_ms_and_lateness_stays_small(void **state)
{
    (void)state;
    for (uint64_t length = TEST_US; length < 20 * TEST_SECOND; length += length / 3) {
        begin(false);
        assert_in_range(poll_for(length), 0, length / 20 + IDLE_POLL_NS);
        end();
        assert_true(length > 20 * TEST_MS || sleeps == 0);
        assert_true(asleep_ns + 23 * TEST_MS > length);
        assert_in_range(sleeps, 0, 100 + length / (30 * TEST_MS));
    }
}

static void long_waits_stop_the_spinning_and_a_short_one_restores_it(void **state)
{
    (void)state;
    begin(false);
    for (int round = 0; round < 5; round++) {
        begin(true);
        poll_for(100 * TEST_MS);
        end();
    }
    assert_in_range(asleep_ns, 98 * TEST_MS, 105 * TEST_MS);
    for (int round = 0; round < 2; round++) {
        begin(true);
        poll_for(TEST_MS);
        end();
    }
    assert_int_equal(sleeps, 0);
}

static void spurious_notifications_cost_the_notifiers_little(void **state)
{
    (void)state;
    notify_every_ns = TEST_US;
    begin(false);
    assert_in_range(poll_for(10 * TEST_SECOND), 0, 40 * TEST_MS);
    end();
    notify_every_ns = 0;
    assert_in_range(wakeups, 5, 40);
}

static unsigned sleeps_in_a_second(unsigned slow_polls)
{
    begin(false);
    for (unsigned part = 0; part <= slow_polls; part++) {
        poll_for(TEST_SECOND / (slow_polls + 1));
        poll_slowly();
    }
    end();
    return sleeps;
}

static void a_stray_slow_poll_costs_few_sleeps(void **state)
{
    (void)state;
    const unsigned slow_polls = 5;
    unsigned undisturbed = sleeps_in_a_second(0);
    assert_in_range(undisturbed, 50, 150);
    assert_in_range(sleeps_in_a_second(slow_polls), 50, undisturbed + 12 * slow_polls);
}

/* This happens when a large message arrives in pieces that the library handles silently. */
static void slow_polls_in_a_row_are_work(void **state)
{
    (void)state;
    for (uint64_t gap = 20 * TEST_US; gap < 10 * TEST_MS; gap += gap / 3) {
        begin(false);
        poll_for(TEST_SECOND);
        for (int piece = 0; piece < 10; piece++) {
            poll_slowly();
            assert_in_range(poll_for(gap), 0, gap + 20 * TEST_US);
        }
        end();
    }
}

/*
 * Alternates work and polls for 100 ms, beside a thread that runs for `other_ns` whenever it gets
 * the CPU. Returns the time lost to that thread.
 */
static uint64_t poll_while_working(uint64_t piece_ns, uint64_t other_ns)
{
    struct lull_poller poller = {0};
    now += TEST_SECOND;
    uint64_t start = now;
    sleeps = yields = 0;
    other_runs_ns = other_ns;
    for (uint64_t worked = 0; worked < 100 * TEST_MS; worked += piece_ns) {
        now += piece_ns;
        if (lull_poller_is_due(&poller)) {
            lull_poller_check(&poller, true);
        }
        if (other_ns != 0 && worked % (4 * TEST_MS) == 0) {
            /* The scheduler's own switch, at the end of a time slice. */
            let_other_run();
        }
    }
    other_runs_ns = 0;
    assert_int_equal(sleeps, 0);
    return now - start - 100 * TEST_MS;
}

static void polls_that_must_not_block_yield_seldom_and_only_to_a_participant(void **state)
{
    (void)state;
    for (uint64_t piece_ns = 50; piece_ns <= 5 * TEST_US; piece_ns *= 10) {
        assert_int_equal(poll_while_working(piece_ns, 0), 0);
        assert_int_equal(yields, 0);
        poll_while_working(piece_ns, 2 * TEST_US);
        assert_in_range(yields, 1000, 3000);
        /* A thread that computes gets its fair share, 100 ms, and little more. */
        assert_in_range(poll_while_working(piece_ns, 4 * TEST_MS), 100 * TEST_MS, 125 * TEST_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SYSROOT(a_free_cpu_is_kept_for_20_ms_and_lateness_stays_small),
        TEST_WITH_SYSROOT(long_waits_stop_the_spinning_and_a_short_one_restores_it),
        TEST_WITH_SYSROOT(spurious_notifications_cost_the_notifiers_little),
        TEST_WITH_SYSROOT(a_stray_slow_poll_costs_few_sleeps),
        TEST_WITH_SYSROOT(slow_polls_in_a_row_are_work),
        TEST_WITH_SYSROOT(polls_that_must_not_block_yield_seldom_and_only_to_a_participant),
    };
    return TEST_RUN_UNDER("auto", tests);
}
