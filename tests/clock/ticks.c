/* The two clocks on the real machine. */
#include "support/support.h"

#include <lull/clock.h>

#include <sched.h>
#include <time.h>

static uint64_t kernel_now(void)
{
    struct timespec time;
    CHECK(clock_gettime(CLOCK_MONOTONIC, &time) == 0);
    return (uint64_t)time.tv_sec * TEST_SECOND + (uint64_t)time.tv_nsec;
}

static void now_is_the_monotonic_clock(void **state)
{
    (void)state;
    for (int round = 0; round < 1000; round++) {
        uint64_t before = kernel_now();
        uint64_t now = lull_now();
        assert_in_range(now, before, kernel_now());
    }
}

/* The readings are bracketed, so a preemption only widens the accepted range. */
static void converted_ticks_are_right_to_a_thousandth(void **state)
{
    (void)state;
    uint64_t outer = lull_now();
    uint64_t ticks = lull_ticks_ordered();
    uint64_t inner = lull_now();
    test_sleep(50 * TEST_MS);
    inner = lull_now() - inner;
    ticks = lull_ticks_ordered() - ticks;
    outer = lull_now() - outer;
    assert_in_range(lull_ticks_to_ns(ticks), inner - inner / 1000, outer + outer / 1000);
}

static void both_readings_are_on_one_scale(void **state)
{
    (void)state;
    uint64_t before = lull_ticks_ordered();
    test_sleep(TEST_MS);
    uint64_t ticks = lull_ticks();
    test_sleep(TEST_MS);
    assert_in_range(ticks, before, lull_ticks_ordered());
}

static void conversion_is_linear_over_the_whole_range(void **state)
{
    (void)state;
    assert_int_equal(lull_ticks_to_ns(0), 0);
    const uint64_t unit = UINT64_C(1) << 40;
    double rate = (double)lull_ticks_to_ns(unit) / (double)unit;
    uint64_t random = test_seed(0);
    for (int round = 0; round < 100000; round++) {
        uint64_t ticks = test_random(&random) >> test_below(&random, 64);
        double exact = (double)ticks * rate < 0x1p64 ? (double)ticks * rate : 0x1p64;
        double error = (double)lull_ticks_to_ns(ticks) - exact;
        assert_true(error <= 1 + exact / 1e9 && -error <= 1 + exact / 1e9);
        assert_true(lull_ticks_to_ns(ticks / 2) <= lull_ticks_to_ns(ticks));
    }
}

static void read_after_the_others(void *latest, unsigned index)
{
    (void)index;
    for (struct test_budget budget = test_budget(150 * TEST_MS); test_budget_left(&budget);) {
        for (int round = 0; round < 1000; round++) {
            uint64_t seen = atomic_load_explicit((_Atomic uint64_t *)latest, memory_order_acquire);
            uint64_t ticks = lull_ticks_ordered();
            CHECK(ticks >= seen);
            atomic_store_explicit((_Atomic uint64_t *)latest, ticks, memory_order_release);
        }
    }
}

static void ordered_ticks_never_go_back_across_threads(void **state)
{
    (void)state;
    _Atomic uint64_t latest = 0;
    test_team_run(4, read_after_the_others, (void *)&latest);
}

static void ordered_ticks_never_go_back_across_cpus(void **state)
{
    (void)state;
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    for (size_t step = 0; step < 3 * CPU_SETSIZE; step++) {
        if (CPU_ISSET(step % CPU_SETSIZE, &allowed)) {
            cpu_set_t one;
            CPU_ZERO(&one);
            CPU_SET(step % CPU_SETSIZE, &one);
            uint64_t before = lull_ticks_ordered();
            assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
            assert_true(lull_ticks_ordered() >= before);
        }
    }
    assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(now_is_the_monotonic_clock),
        cmocka_unit_test(converted_ticks_are_right_to_a_thousandth),
        cmocka_unit_test(both_readings_are_on_one_scale),
        cmocka_unit_test(conversion_is_linear_over_the_whole_range),
        cmocka_unit_test(ordered_ticks_never_go_back_across_threads),
        cmocka_unit_test(ordered_ticks_never_go_back_across_cpus),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
