/*
 * Measures the counter's rate on simulated machines. A process measures only once, so each case
 * runs in a child.
 */
#include "support/support.h"

#include <lull/clock.h>

struct machine {
    uint64_t hertz;
    uint64_t disturbed_at; /* when the jump or the preemption happens, in ns after the start */
    int64_t jump_ticks;
    uint64_t preempted_ns;
    uint64_t random;
};

static struct machine machine;
static uint64_t elapsed;
static uint64_t offset = UINT64_C(1) << 50;

static void advance_time(void)
{
    elapsed += 10 + test_below(&machine.random, 30);
    if (elapsed >= machine.disturbed_at) {
        machine.disturbed_at = LULL_FOREVER;
        offset += (uint64_t)machine.jump_ticks;
        elapsed += machine.preempted_ns;
    }
}

TEST_WRAP(bool, lull_clock_uses_counter, (void))
{
    return true;
}

TEST_WRAP(uint64_t, lull_now, (void))
{
    advance_time();
    return TEST_SECOND + elapsed;
}

TEST_WRAP(uint64_t, lull_ticks_ordered, (void))
{
    advance_time();
    return offset + elapsed * machine.hertz / TEST_SECOND;
}

static void check_rate(void *arg)
{
    machine = *(const struct machine *)arg;
    uint64_t second = lull_ticks_to_ns(machine.hertz);
    CHECK(elapsed - machine.preempted_ns < TEST_MS || elapsed < TEST_MS);
    CHECK(second > TEST_SECOND - TEST_MS && second < TEST_SECOND + TEST_MS);
    uint64_t measured_at = elapsed;
    uint64_t year = lull_ticks_to_ns(machine.hertz * 31536000);
    CHECK(year / 31536000 - second <= 1 && elapsed == measured_at);
}

static void any_frequency_is_measured_in_a_millisecond(void **state)
{
    (void)state;
    const uint64_t frequencies[] = {19200000,   24000000,   62500000,
                                    1000000000, 2899999000, 5800000000};
    for (size_t index = 0; index < 3 * TEST_COUNT(frequencies); index++) {
        test_in_child(check_rate, &(struct machine){.hertz = frequencies[index / 3],
                                                    .disturbed_at = LULL_FOREVER,
                                                    .random = test_seed(index)});
    }
}

static void one_jump_or_preemption_does_not_spoil_the_rate(void **state)
{
    (void)state;
    const struct machine disturbances[] = {{.jump_ticks = INT64_C(1) << 40},
                                           {.jump_ticks = -(INT64_C(1) << 40)},
                                           {.jump_ticks = -5000},
                                           {.preempted_ns = 4 * TEST_MS}};
    uint64_t random = test_seed(0);
    for (size_t round = 0; round < 25 * TEST_COUNT(disturbances); round++) {
        struct machine disturbed = disturbances[round % TEST_COUNT(disturbances)];
        disturbed.hertz = 3000000000;
        disturbed.random = test_random(&random);
        /* Most disturbances fall in the moments when the two clocks are compared. */
        disturbed.disturbed_at = test_below(&random, 4) * 200 * TEST_US +
                                 test_below(&random, round % 5 == 0 ? 200 * TEST_US : 2 * TEST_US);
        test_in_child(check_rate, &disturbed);
    }
}

static void check_conversion_ends(void *arg)
{
    machine = *(const struct machine *)arg;
    CHECK(lull_ticks_to_ns(1000) <= lull_ticks_to_ns(UINT64_MAX) && elapsed < TEST_MS);
}

static void a_stopped_counter_does_not_hang_the_measurement(void **state)
{
    (void)state;
    test_in_child(check_conversion_ends, &(struct machine){.disturbed_at = LULL_FOREVER});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_frequency_is_measured_in_a_millisecond),
        cmocka_unit_test(one_jump_or_preemption_does_not_spoil_the_rate),
        cmocka_unit_test(a_stopped_counter_does_not_hang_the_measurement),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
