/* Waits beside a thread that keeps the CPU during each yield, on a simulated clock. */
#include "support/support.h"

#include "wait/wait.h"

#include "simulated_clock.h"

#include <string.h>

enum {
    ROUNDS = 1000
};

static struct lull_participant other;
static uint64_t other_runs_ns;

TEST_WRAP(int, sched_getcpu, (void))
{
    return 0;
}

TEST_WRAP(int, sched_yield, (void))
{
    lull_participant_stamp(&other, lull_occupancy_row(0), now);
    lull_participant_begin_work(&other, now);
    now += other_runs_ns;
    return 0;
}

/* Works, and then waits for a peer that needs this CPU. Returns whether the wait chose to sleep. */
static bool run_round(enum lull_baseline baseline, uint64_t work_ns)
{
    struct lull_wait wait;
    now += work_ns;
    lull_wait_begin(&wait, (struct lull_wait_options){
                               .deadline = LULL_FOREVER, .site = 1, .baseline = baseline});
    uint64_t last_yield = lull_wait_thread.yielded_at;
    enum lull_step step = LULL_STEP_POLL;
    while (step == LULL_STEP_POLL && lull_wait_thread.yielded_at == last_yield) {
        now += 50;
        step = lull_wait_step(&wait);
    }
    lull_wait_end(&wait);
    if (step == LULL_STEP_SLEEP) {
        /* Either thread may run meanwhile, and the wake-up gives this one its CPU back. */
        lull_participant_stamp(&other, lull_occupancy_row(0), now);
        now += 10 * TEST_US;
    }
    return step == LULL_STEP_SLEEP;
}

/* The other thread runs for 55 us in one round of `slow_every`, and otherwise for 2 us. */
static unsigned count_sleeps(enum lull_baseline baseline, uint64_t work_ns, unsigned slow_every)
{
    now += TEST_SECOND;
    memset(lull_histories, 0, sizeof lull_histories);
    unsigned sleeps = 0;
    for (unsigned round = 0; round < ROUNDS; round++) {
        other_runs_ns = (round % slow_every == 0 ? 55 : 2) * TEST_US;
        sleeps += run_round(baseline, work_ns);
    }
    return sleeps;
}

static void a_starved_team_sleeps_and_tries_yielding_again(void **state)
{
    (void)state;
    assert_in_range(count_sleeps(LULL_BASELINE_TEAM, TEST_US, 1), ROUNDS * 8 / 10, ROUNDS - 20);
    assert_in_range(count_sleeps(LULL_BASELINE_TEAM, TEST_US, 2), ROUNDS * 8 / 10, ROUNDS - 20);
}

static void a_team_that_gets_its_share_keeps_yielding(void **state)
{
    (void)state;
    assert_int_equal(count_sleeps(LULL_BASELINE_TEAM, 50 * TEST_US, 1), 0);
    assert_int_equal(count_sleeps(LULL_BASELINE_TEAM, TEST_US, 10), 0);
}

static void a_wait_that_may_not_be_woken_keeps_yielding(void **state)
{
    (void)state;
    assert_int_equal(count_sleeps(LULL_BASELINE_SPIN, TEST_US, 1), 0);
    assert_int_equal(count_sleeps(LULL_BASELINE_YIELD, TEST_US, 1), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SYSROOT(a_starved_team_sleeps_and_tries_yielding_again),
        TEST_WITH_SYSROOT(a_team_that_gets_its_share_keeps_yielding),
        TEST_WITH_SYSROOT(a_wait_that_may_not_be_woken_keeps_yielding),
    };
    return TEST_RUN_UNDER("auto", tests);
}
