/* When yields are banned, on a made-up time line. Each test has a CPU of its own. */
#include "support/support.h"
#include "wait/machine.h"

#define START (1000 * TEST_MS)
#define SLICE (3 * TEST_MS)

/* How long the ban lasts for a thread that waits there every millisecond. */
static uint64_t ban_length(int cpu, uint64_t start)
{
    uint64_t now = start;
    while (lull_machine_has_stranger(cpu, now)) {
        now += TEST_MS;
    }
    return now - start;
}

static void quick_yields_ban_nothing(void **state)
{
    (void)state;
    lull_machine_note_yield(1, START, START + 20 * TEST_US);
    assert_false(lull_machine_has_stranger(1, START + 21 * TEST_US));
}

static void one_slow_yield_bans_briefly_and_on_its_cpu_alone(void **state)
{
    (void)state;
    lull_machine_note_yield(255, START, START + SLICE);
    assert_true(lull_machine_has_stranger(255, START + SLICE));
    assert_false(lull_machine_has_stranger(254, START + SLICE));
    assert_false(lull_machine_has_stranger(255, START + 20 * TEST_MS));
}

static void a_stranger_that_stays_costs_little_and_one_that_goes_is_soon_forgotten(void **state)
{
    (void)state;
    uint64_t now = START;
    uint64_t lost = 0;
    while (now < 11 * START) {
        if (!lull_machine_has_stranger(2, now)) {
            lull_machine_note_yield(2, now, now + SLICE);
            lost += SLICE;
        }
        now += SLICE;
    }
    assert_in_range(lost, SLICE, 10 * START / 40);
    assert_in_range(ban_length(2, now), 0, 150 * TEST_MS);
}

static void spins_that_lose_time_slices_keep_the_ban_up(void **state)
{
    (void)state;
    for (uint64_t now = START; now < 2 * START; now += 2 * SLICE) {
        lull_machine_note_spin(3, now, now + SLICE);
        assert_true(lull_machine_has_stranger(3, now + 2 * SLICE));
    }
    assert_in_range(ban_length(3, 2 * START), 100 * TEST_MS, 150 * TEST_MS);
}

static void a_pause_serves_little_of_a_ban_and_good_yields_clear_the_record(void **state)
{
    (void)state;
    lull_machine_note_yield(4, START, START + SLICE);
    lull_machine_note_yield(4, 2 * START, 2 * START + SLICE);
    assert_in_range(ban_length(4, 3 * START), 30 * TEST_MS, 50 * TEST_MS);
    for (uint64_t now = 4 * START; now < 4 * START + SLICE; now += 5 * TEST_US) {
        lull_machine_note_yield(4, now, now + 2 * TEST_US);
    }
    lull_machine_note_yield(4, 5 * START, 5 * START + SLICE);
    assert_int_equal(ban_length(4, 5 * START + SLICE), 2 * SLICE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quick_yields_ban_nothing),
        cmocka_unit_test(one_slow_yield_bans_briefly_and_on_its_cpu_alone),
        cmocka_unit_test(a_stranger_that_stays_costs_little_and_one_that_goes_is_soon_forgotten),
        cmocka_unit_test(spins_that_lose_time_slices_keep_the_ban_up),
        cmocka_unit_test(a_pause_serves_little_of_a_ban_and_good_yields_clear_the_record),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
