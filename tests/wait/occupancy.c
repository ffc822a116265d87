/* The occupancy table, in simulated time. Each test uses its own CPU. */
#include "wait/occupancy.h"
#include "support/support.h"

#define START (1000 * TEST_MS)
#define SLICE (3 * TEST_MS)

static bool is_preempted = true;

TEST_WRAP(uint64_t, lull_scheduler_preemptions, (void))
{
    static uint64_t count;
    count += is_preempted;
    return count;
}

static void stamp(struct lull_participant *self, int cpu, uint64_t now)
{
    lull_participant_stamp(self, lull_occupancy_row(cpu), now);
}

static void return_from_yield(struct lull_participant *self, int cpu, uint64_t now)
{
    lull_participant_yielded(self, lull_occupancy_row(cpu), now);
}

static bool has_foreign_load(int cpu, uint64_t now)
{
    return lull_foreign_load_is_present(&lull_occupancy_row(cpu)->foreign_load, now);
}

static void threads_that_alternate_share_a_cpu_until_one_is_gone(void **state)
{
    (void)state;
    struct lull_participant first = {0};
    struct lull_participant second = {0};
    stamp(&first, 1, START);
    stamp(&second, 1, START + TEST_US);
    assert_false(lull_participant_shares_cpu(&second, START + TEST_US));
    assert_false(lull_participant_kept_cpu(&first, lull_occupancy_row(1)));
    return_from_yield(&first, 1, START + 2 * TEST_US);
    assert_true(lull_participant_shares_cpu(&first, START + 2 * TEST_US));
    assert_false(lull_participant_shares_cpu(&first, START + 100 * TEST_MS));

    /* The second participant disappears without a trace, as if it had been killed. */
    return_from_yield(&first, 1, START + 3 * TEST_US);
    assert_true(lull_participant_shares_cpu(&first, START + 3 * TEST_US));
    stamp(&first, 1, START + 100 * TEST_MS);
    assert_false(lull_participant_shares_cpu(&first, START + 100 * TEST_MS));
    assert_true(lull_participant_kept_cpu(&first, lull_occupancy_row(1)));
}

static void a_thread_that_moves_to_an_unused_cpu_no_longer_shares_one(void **state)
{
    (void)state;
    struct lull_participant mover = {0};
    struct lull_participant others[2] = {0};
    stamp(&mover, 101, START);
    stamp(&others[0], 101, START + TEST_US);
    stamp(&others[1], 102, START + TEST_US);
    return_from_yield(&mover, 101, START + 2 * TEST_US);
    stamp(&mover, 102, START + 3 * TEST_US);
    assert_true(lull_participant_shares_cpu(&mover, START + 3 * TEST_US));
    stamp(&mover, 103, START + 4 * TEST_US);
    assert_false(lull_participant_shares_cpu(&mover, START + 4 * TEST_US));
}

static void a_slice_that_a_participant_worked_through_is_not_foreign(void **state)
{
    (void)state;
    struct lull_participant worker = {0};
    struct lull_participant waiter = {0};
    stamp(&waiter, 2, START);
    stamp(&worker, 2, START + TEST_US);
    lull_participant_begin_work(&worker, START + TEST_US);
    return_from_yield(&waiter, 2, START + SLICE);
    assert_false(has_foreign_load(2, START + SLICE));

    /* Nor is the gap foreign if the worker was working all along, and stamps only now. */
    stamp(&worker, 2, START + 2 * SLICE);
    return_from_yield(&waiter, 2, START + 2 * SLICE + TEST_US);
    assert_false(has_foreign_load(2, START + 2 * SLICE + TEST_US));
}

static void an_unexplained_time_slice_is_foreign_load(void **state)
{
    (void)state;
    struct lull_participant first = {0};
    struct lull_participant second = {0};
    stamp(&first, 3, START);
    stamp(&second, 3, START + TEST_US);
    return_from_yield(&first, 3, START + SLICE);
    assert_true(has_foreign_load(3, START + SLICE));
    assert_false(has_foreign_load(4, START + SLICE));
}

static void a_thread_that_wakes_up_and_stamps_first_hides_nothing(void **state)
{
    (void)state;
    struct lull_participant yielder = {0};
    struct lull_participant sleeper = {0};
    stamp(&yielder, 9, START);
    stamp(&sleeper, 9, START + SLICE);
    lull_participant_may_block(&sleeper);
    assert_false(has_foreign_load(9, START + SLICE));
    return_from_yield(&yielder, 9, START + SLICE + TEST_US);
    assert_true(has_foreign_load(9, START + SLICE + TEST_US));
}

static void a_participant_that_excuses_work_does_so_for_a_limited_time(void **state)
{
    (void)state;
    struct lull_participant worker = {0};
    struct lull_participant waiter = {.excuses_work = true};
    stamp(&worker, 7, START);
    lull_participant_begin_work(&worker, START);
    uint64_t now = START;
    for (; !has_foreign_load(7, now); now += SLICE) {
        return_from_yield(&waiter, 7, now + SLICE);
    }
    assert_in_range(now - START, 400 * TEST_MS, 600 * TEST_MS);

    /* A worker that has gone back to waiting no longer explains a gap. */
    stamp(&worker, 8, now);
    lull_participant_begin_work(&worker, now);
    stamp(&worker, 8, now + TEST_US);
    stamp(&waiter, 8, now + 2 * TEST_US);
    return_from_yield(&waiter, 8, now + SLICE);
    assert_true(has_foreign_load(8, now + SLICE));
}

static void a_sleep_a_migration_or_a_hypervisor_is_not_foreign_load(void **state)
{
    (void)state;
    struct lull_participant self = {0};
    struct lull_participant other = {0};
    stamp(&self, 5, START);
    lull_participant_may_block(&self);
    stamp(&self, 5, START + SLICE);
    stamp(&other, 6, START);
    return_from_yield(&self, 6, START + 2 * SLICE);
    lull_participant_was_preempted(&self);
    is_preempted = false;
    stamp(&self, 6, START + 3 * SLICE);
    is_preempted = true;
    assert_false(has_foreign_load(5, START + 3 * SLICE));
    assert_false(has_foreign_load(6, START + 3 * SLICE));
}

/* Works for `length` in every `period`, for 100 ms. Returns the time at the end. */
static uint64_t work_in_steps(int cpu, uint64_t length, uint64_t period)
{
    struct lull_participant self = {0};
    uint64_t now = START;
    for (; now < START + 100 * TEST_MS; now += period) {
        stamp(&self, cpu, now);
        lull_participant_begin_work(&self, now);
        stamp(&self, cpu, now + length);
        lull_participant_may_block(&self);
    }
    return now;
}

static void only_much_work_in_long_stretches_is_computing(void **state)
{
    (void)state;
    static const struct {
        uint64_t length_us, period_us;
        bool is_computing;
    } cases[] = {{30, 31, false}, {200, 400, true}, {1000, 2000, true}, {300, 4000, false}};
    for (unsigned index = 0; index < TEST_COUNT(cases); index++) {
        int cpu = 10 + (int)index;
        const struct lull_occupancy_row *row = lull_occupancy_row(cpu);
        uint64_t now =
            work_in_steps(cpu, cases[index].length_us * TEST_US, cases[index].period_us * TEST_US);
        assert_int_equal(lull_occupancy_is_computing(row, now), cases[index].is_computing);
        assert_false(lull_occupancy_is_computing(row, now + 30 * TEST_MS));
    }
}

static void lose_a_slice(void *table)
{
    struct lull_participant self = {0};
    lull_occupancy_share(table);
    stamp(&self, 255, START);
    stamp(&self, 255, START + SLICE);
}

static void processes_that_share_the_table_share_what_they_find(void **state)
{
    (void)state;
    struct lull_occupancy *table = test_shared_create(sizeof *table);
    test_in_child(lose_a_slice, table);
    assert_false(has_foreign_load(255, START + SLICE));
    lull_occupancy_share(table);
    assert_true(has_foreign_load(255, START + SLICE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_that_alternate_share_a_cpu_until_one_is_gone),
        cmocka_unit_test(a_thread_that_moves_to_an_unused_cpu_no_longer_shares_one),
        cmocka_unit_test(a_slice_that_a_participant_worked_through_is_not_foreign),
        cmocka_unit_test(an_unexplained_time_slice_is_foreign_load),
        cmocka_unit_test(a_thread_that_wakes_up_and_stamps_first_hides_nothing),
        cmocka_unit_test(a_participant_that_excuses_work_does_so_for_a_limited_time),
        cmocka_unit_test(a_sleep_a_migration_or_a_hypervisor_is_not_foreign_load),
        cmocka_unit_test(only_much_work_in_long_stretches_is_computing),
        cmocka_unit_test(processes_that_share_the_table_share_what_they_find),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
