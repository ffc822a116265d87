/* How long foreign load is assumed to last, in simulated time. Each test uses its own CPU. */
#include "wait/foreign_load.h"
#include "support/support.h"

#define START (1000 * TEST_MS)
#define SLICE (3 * TEST_MS)
#define LONGEST_PERIOD (135 * TEST_MS)

static struct lull_foreign_load cpus[256];

/* Returns how long the period lasts for a thread that waits on the CPU every millisecond. */
static uint64_t period_length(int cpu, uint64_t start)
{
    uint64_t now = start;
    while (lull_foreign_load_is_present(&cpus[cpu], now)) {
        now += TEST_MS;
    }
    return now - start;
}

static void quick_yields_show_no_foreign_load(void **state)
{
    (void)state;
    lull_foreign_load_report_quick_yield(&cpus[1]);
    assert_false(lull_foreign_load_is_present(&cpus[1], START + 21 * TEST_US));
}

static void one_report_counts_briefly_and_only_on_its_cpu(void **state)
{
    (void)state;
    lull_foreign_load_report(&cpus[255], START, START + SLICE);
    assert_true(lull_foreign_load_is_present(&cpus[255], START + SLICE));
    assert_false(lull_foreign_load_is_present(&cpus[254], START + SLICE));
    assert_in_range(period_length(255, START + SLICE), 1, 9 * TEST_MS);
}

static void load_that_stays_costs_little_and_load_that_goes_is_soon_forgotten(void **state)
{
    (void)state;
    uint64_t now = START;
    uint64_t lost = 0;
    while (now < 11 * START) {
        if (!lull_foreign_load_is_present(&cpus[2], now)) {
            lull_foreign_load_report(&cpus[2], now, now + SLICE);
            lost += SLICE;
        }
        now += SLICE;
    }
    assert_in_range(lost, SLICE, 10 * START / 40);
    assert_in_range(period_length(2, now), 0, LONGEST_PERIOD);
}

static void spins_that_lose_time_slices_keep_the_load_assumed(void **state)
{
    (void)state;
    uint64_t now = START;
    for (; now < 15 * LONGEST_PERIOD; now += SLICE) {
        lull_foreign_load_report(&cpus[3], now, now + SLICE);
        assert_true(lull_foreign_load_is_present(&cpus[3], now + SLICE));
    }
    assert_in_range(period_length(3, now), 100 * TEST_MS, LONGEST_PERIOD);
}

/* Reports lost time slices from `start` until the period is at its longest. Returns that time. */
static uint64_t reach_longest_period(int cpu, uint64_t start)
{
    for (int slice = 0; slice < 3; slice++, start += SLICE) {
        lull_foreign_load_report(&cpus[cpu], start, start + SLICE);
    }
    return start;
}

static void a_pause_ends_no_period_and_quick_yields_shorten_the_next(void **state)
{
    (void)state;
    reach_longest_period(4, START);
    assert_in_range(period_length(4, 2 * START + 50 * TEST_MS), 90 * TEST_MS, LONGEST_PERIOD);
    for (uint64_t now = 4 * START; now < 4 * START + SLICE; now += 5 * TEST_US) {
        lull_foreign_load_report_quick_yield(&cpus[4]);
    }
    lull_foreign_load_report(&cpus[4], 5 * START, 5 * START + SLICE);
    assert_in_range(period_length(4, 5 * START + SLICE), 1, 9 * TEST_MS);
}

/* The CPUs stand for separate processes here, each of which has its own periods. */
static void periods_that_began_apart_end_together(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    uint64_t first_end = 0;
    for (int cpu = 10; cpu < 100; cpu++) {
        uint64_t start =
            reach_longest_period(cpu, 8 * LONGEST_PERIOD + test_below(&random, 100) * TEST_MS);
        uint64_t end = start + period_length(cpu, start);
        first_end = first_end != 0 ? first_end : end;
        assert_int_equal(end, first_end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quick_yields_show_no_foreign_load),
        cmocka_unit_test(one_report_counts_briefly_and_only_on_its_cpu),
        cmocka_unit_test(load_that_stays_costs_little_and_load_that_goes_is_soon_forgotten),
        cmocka_unit_test(spins_that_lose_time_slices_keep_the_load_assumed),
        cmocka_unit_test(a_pause_ends_no_period_and_quick_yields_shorten_the_next),
        cmocka_unit_test(periods_that_began_apart_end_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
