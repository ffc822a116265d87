/* Waits inside another library, on a made-up clock that each poll and each sleep moves on. */
#include "support/support.h"

#include "wait/idle.h"
#include "wait/nonblocking.h"

#include <time.h>

#define IDLE_POLL_NS 100
#define SLOW_POLL_NS (100 * TEST_US)

static uint64_t now = 1000 * TEST_SECOND;
static struct lull_eventcount eventcount;
static struct lull_wait wait;
static unsigned sleeps;
static unsigned yields;
static uint64_t asleep_ns;
static unsigned wakeups;
static uint64_t notify_every_ns; /* or 0 */

/* Another thread on this CPU, which runs for `turn_ns` during each yield, unless that is 0. */
static struct lull_participant other;
static uint64_t turn_ns;

TEST_WRAP(int, clock_gettime, (clockid_t clock, struct timespec *time))
{
    uint64_t ns = clock == CLOCK_MONOTONIC ? now : 0;
    *time = (struct timespec){(time_t)(ns / TEST_SECOND), (long)(ns % TEST_SECOND)};
    return 0;
}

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
    lull_participant_work(&other, now);
    now += turn_ns;
}

TEST_WRAP(int, sched_yield, (void))
{
    yields++;
    if (turn_ns != 0) {
        let_other_run();
    }
    return 0;
}

TEST_WRAP(void, lull_futex_wait,
          (_Atomic uint32_t *word, uint32_t expected, bool shared, uint64_t deadline,
           bool punctual))
{
    (void)expected;
    (void)shared;
    (void)punctual;
    CHECK(deadline != LULL_FOREVER && deadline > now);
    if (word == &eventcount.word && notify_every_ns != 0 && now + notify_every_ns < deadline) {
        deadline = now + notify_every_ns;
        lull_eventcount_wake_all(&eventcount);
        wakeups++;
    }
    asleep_ns += deadline - now;
    now = deadline;
    sleeps++;
}

/* At a place with no history, unless `is_same_place`. */
static void begin(bool is_same_place)
{
    static uintptr_t place;
    place += !is_same_place;
    sleeps = yields = wakeups = 0;
    asleep_ns = 0;
    lull_wait_begin(&wait, (struct lull_wait_options){.deadline = LULL_FOREVER,
                                                      .site = place,
                                                      .eventcount = &eventcount,
                                                      .baseline = LULL_BASELINE_SPIN,
                                                      .is_opaque = true});
}

static void end(void)
{
    lull_wait_end(&wait);
    assert_int_equal(eventcount.count, 0);
}

/* Polls in vain for `length`, and returns how late the last poll was. */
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

static void notifications_for_others_cost_their_senders_little(void **state)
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

/* As when a large message moves in pieces that the library handles without a word. */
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

/* Polls for 100 ms with work between, beside a thread that takes `turn`. Returns the time lost. */
static uint64_t poll_while_working(uint64_t piece_ns, uint64_t turn)
{
    struct lull_poller poller = {0};
    now += TEST_SECOND;
    uint64_t start = now;
    sleeps = yields = 0;
    turn_ns = turn;
    for (uint64_t worked = 0; worked < 100 * TEST_MS; worked += piece_ns) {
        now += piece_ns;
        if (lull_poller_is_due(&poller)) {
            lull_poller_check(&poller, true);
        }
        if (turn != 0 && worked % (4 * TEST_MS) == 0) {
            /* The scheduler's own switch, at the end of a time slice. */
            let_other_run();
        }
    }
    turn_ns = 0;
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
        /* One that computes gets the scheduler's share, 100 ms, and little more. */
        assert_in_range(poll_while_working(piece_ns, 4 * TEST_MS), 100 * TEST_MS, 125 * TEST_MS);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SYSROOT(a_free_cpu_is_kept_for_20_ms_and_lateness_stays_small),
        TEST_WITH_SYSROOT(long_waits_stop_the_spinning_and_a_short_one_restores_it),
        TEST_WITH_SYSROOT(notifications_for_others_cost_their_senders_little),
        TEST_WITH_SYSROOT(a_stray_slow_poll_costs_few_sleeps),
        TEST_WITH_SYSROOT(slow_polls_in_a_row_are_work),
        TEST_WITH_SYSROOT(polls_that_must_not_block_yield_seldom_and_only_to_a_participant),
    };
    return TEST_RUN_UNDER("auto", tests);
}
