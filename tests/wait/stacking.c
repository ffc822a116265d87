/* When a wait keeps its CPU so that its peer is not moved there, on a simulated clock. */
#include "support/support.h"

#include "wait/sleep_hook.h"
#include "wait/wait.h"

#include "simulated_clock.h"

#include <string.h>

#define SLICE_NS (4 * TEST_MS)
#define NEVER_SLEPT UINT64_MAX

static struct lull_participant peer;
static int cpu;
static uint64_t yield_ns;
static uint64_t preemptions;
static unsigned yields;
static unsigned switch_every; /* one yield in this many lets the peer run, or none if it is 0 */

TEST_WRAP(int, sched_getcpu, (void))
{
    return cpu;
}

TEST_WRAP(int, sched_yield, (void))
{
    now += yield_ns;
    if (switch_every != 0 && ++yields % switch_every == 0) {
        lull_participant_stamp(&peer, lull_occupancy_row(cpu), now);
        now += 2 * TEST_US;
        preemptions++;
    }
    return 0;
}

TEST_WRAP(uint64_t, lull_scheduler_preemptions, (void))
{
    return preemptions;
}

static void begin_wait(struct lull_wait *wait, enum lull_baseline baseline)
{
    lull_wait_begin(wait, (struct lull_wait_options){
                              .deadline = LULL_FOREVER, .site = 1, .baseline = baseline});
}

/* Waits for `length`. Returns how long it stayed awake before it chose to sleep, or NEVER_SLEPT. */
static uint64_t wait_for(enum lull_baseline baseline, uint64_t length)
{
    struct lull_wait wait;
    uint64_t start = now;
    begin_wait(&wait, baseline);
    enum lull_step step = LULL_STEP_POLL;
    while (step == LULL_STEP_POLL && now < start + length) {
        step = lull_wait_step(&wait);
        now += 50;
    }
    uint64_t awake_ns = step == LULL_STEP_SLEEP ? now - start : NEVER_SLEPT;
    now = lull_max(now, start + length);
    lull_wait_read_clock(&wait);
    lull_wait_end(&wait);
    return awake_ns;
}

static void wait_until_peer_has_run(enum lull_baseline baseline)
{
    struct lull_wait wait;
    begin_wait(&wait, baseline);
    for (uint64_t before = preemptions; preemptions == before; now += 50) {
        assert_int_equal(lull_wait_step(&wait), LULL_STEP_POLL);
    }
    lull_wait_end(&wait);
}

/* Makes short waits for `length`, with `work_ns` between them. */
static void exchange(enum lull_baseline baseline, uint64_t length, uint64_t work_ns)
{
    for (uint64_t end = now + length; now < end; now += work_ns) {
        if (switch_every != 0) {
            wait_until_peer_has_run(baseline);
        } else {
            wait_for(baseline, 200);
        }
    }
}

/* Starts afresh on another CPU, shares it with the peer for a while, and then has it alone. */
static void be_stacked(enum lull_baseline baseline, uint64_t work_ns)
{
    cpu++;
    now += 2 * TEST_SECOND;
    memset(&lull_wait_thread, 0, sizeof lull_wait_thread);
    memset(lull_histories, 0, sizeof lull_histories);
    yield_ns = 300;
    switch_every = 1;
    exchange(baseline, 100 * TEST_MS, work_ns);
    switch_every = 0;
}

static const enum lull_baseline BASELINES[] = {LULL_BASELINE_NONE, LULL_BASELINE_TEAM};

static void the_cpu_is_kept_while_the_peer_is_queued_elsewhere(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(BASELINES); index++) {
        be_stacked(BASELINES[index], 0);
        for (int slice = 0; slice < 50; slice++) {
            assert_int_equal(wait_for(BASELINES[index], SLICE_NS), NEVER_SLEPT);
            exchange(BASELINES[index], SLICE_NS, 0);
        }
    }
}

static void slow_yields_and_brief_tasks_do_not_end_the_wait(void **state)
{
    (void)state;
    be_stacked(LULL_BASELINE_NONE, 0);
    yield_ns = 2 * TEST_US;
    assert_int_equal(wait_for(LULL_BASELINE_NONE, SLICE_NS), NEVER_SLEPT);
    be_stacked(LULL_BASELINE_NONE, 0);
    switch_every = 10;
    assert_int_equal(wait_for(LULL_BASELINE_NONE, SLICE_NS), NEVER_SLEPT);
}

static void the_credit_is_spent_once(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(BASELINES); index++) {
        be_stacked(BASELINES[index], 0);
        assert_in_range(wait_for(BASELINES[index], 50 * TEST_MS), 9 * TEST_MS, 11 * TEST_MS);
        assert_in_range(wait_for(BASELINES[index], 50 * TEST_MS), 0, TEST_MS);
    }
}

static void a_short_burst_earns_little(void **state)
{
    (void)state;
    be_stacked(LULL_BASELINE_NONE, 0);
    wait_for(LULL_BASELINE_NONE, 50 * TEST_MS);
    exchange(LULL_BASELINE_NONE, 500 * TEST_US, 0);
    assert_in_range(wait_for(LULL_BASELINE_NONE, SLICE_NS), 0, 1100 * TEST_US);
}

static void pass_through(lull_sleep_fn sleep, lull_sleep_fn pass_on, void *arg)
{
    (void)pass_on;
    sleep(arg);
}

static void other_waits_sleep_as_usual(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(BASELINES); index++) {
        enum lull_baseline baseline = BASELINES[index];
        /* The thread works for longer than a context switch takes. */
        be_stacked(baseline, 20 * TEST_US);
        assert_in_range(wait_for(baseline, SLICE_NS), 0, TEST_MS);
        /* Another thread wants the CPU. */
        be_stacked(baseline, 0);
        switch_every = 1;
        assert_in_range(wait_for(baseline, SLICE_NS), 0, TEST_MS);
        /* The thread has had the CPU to itself for long. */
        be_stacked(baseline, 0);
        exchange(baseline, 1100 * TEST_MS, TEST_US);
        assert_in_range(wait_for(baseline, SLICE_NS), 0, TEST_MS);
        /* A safepoint may be waiting for the thread to sleep. */
        be_stacked(baseline, 0);
        lull_sleep_hook = pass_through;
        assert_in_range(wait_for(baseline, SLICE_NS), 0, TEST_MS);
        lull_sleep_hook = NULL;
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST_WITH_SYSROOT(the_cpu_is_kept_while_the_peer_is_queued_elsewhere),
        TEST_WITH_SYSROOT(slow_yields_and_brief_tasks_do_not_end_the_wait),
        TEST_WITH_SYSROOT(the_credit_is_spent_once),
        TEST_WITH_SYSROOT(a_short_burst_earns_little),
        TEST_WITH_SYSROOT(other_waits_sleep_as_usual),
    };
    return TEST_RUN_UNDER("auto", tests);
}
