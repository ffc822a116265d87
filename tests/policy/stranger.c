/* When yields are banned, on a made-up time line. Each test has a CPU of its own. */
#include "support/support.h"
#include "wait/machine.h"

#define START (1000 * TEST_MS)
#define SLICE (3 * TEST_MS)
#define LONGEST_BAN (135 * TEST_MS)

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
    assert_in_range(ban_length(255, START + SLICE), 1, 9 * TEST_MS);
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
    assert_in_range(ban_length(2, now), 0, LONGEST_BAN);
}

static void spins_that_lose_time_slices_keep_the_ban_up(void **state)
{
    (void)state;
    uint64_t now = START;
    for (; now < 15 * LONGEST_BAN; now += SLICE) {
        lull_machine_note_spin(3, now, now + SLICE);
        assert_true(lull_machine_has_stranger(3, now + SLICE));
    }
    assert_in_range(ban_length(3, now), 100 * TEST_MS, LONGEST_BAN);
}

/* Loses slices from `start` on until the ban is at its longest, and returns the time. */
static uint64_t earn_longest_ban(int cpu, uint64_t start)
{
    for (int slice = 0; slice < 3; slice++, start += SLICE) {
        lull_machine_note_yield(cpu, start, start + SLICE);
    }
    return start;
}

static void a_pause_serves_no_ban_and_good_yields_clear_the_record(void **state)
{
    (void)state;
    earn_longest_ban(4, START);
    assert_in_range(ban_length(4, 2 * START + 50 * TEST_MS), 90 * TEST_MS, LONGEST_BAN);
    for (uint64_t now = 4 * START; now < 4 * START + SLICE; now += 5 * TEST_US) {
        lull_machine_note_yield(4, now, now + 2 * TEST_US);
    }
    lull_machine_note_yield(4, 5 * START, 5 * START + SLICE);
    assert_in_range(ban_length(4, 5 * START + SLICE), 1, 9 * TEST_MS);
}

/* Here CPUs stand for processes, each of which knows only of its own bans. */
static void bans_that_began_apart_end_together(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    uint64_t first_end = 0;
    for (int cpu = 10; cpu < 100; cpu++) {
        uint64_t start =
            earn_longest_ban(cpu, 8 * LONGEST_BAN + test_below(&random, 100) * TEST_MS);
        uint64_t end = start + ban_length(cpu, start);
        first_end = first_end != 0 ? first_end : end;
        assert_int_equal(end, first_end);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quick_yields_ban_nothing),
        cmocka_unit_test(one_slow_yield_bans_briefly_and_on_its_cpu_alone),
        cmocka_unit_test(a_stranger_that_stays_costs_little_and_one_that_goes_is_soon_forgotten),
        cmocka_unit_test(spins_that_lose_time_slices_keep_the_ban_up),
        cmocka_unit_test(a_pause_serves_no_ban_and_good_yields_clear_the_record),
        cmocka_unit_test(bans_that_began_apart_end_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
