/* Telling a rank's work from a stranger's, on a made-up time line. Each test has a CPU of its own.
 */
#include "mpi/company.h"
#include "support/support.h"
#include "wait/machine.h"

#define START (1000 * TEST_MS)
#define SLICE (3 * TEST_MS)

static struct lull_company company;

static struct lull_companion join(int cpu, uint64_t now)
{
    struct lull_companion member = {0};
    lull_companion_arrive(&member, &company, cpu);
    lull_companion_mark(&member, cpu, now, false);
    return member;
}

static void members_are_counted_where_they_last_ran(void **state)
{
    (void)state;
    struct lull_companion first = {0};
    struct lull_companion second = {0};
    assert_true(lull_companion_arrive(&first, &company, 10));
    assert_false(lull_companion_arrive(&second, &company, 10));
    assert_true(lull_companion_arrive(&second, &company, 11));
    assert_true(lull_companion_arrive(&first, &company, 10));
    lull_companion_depart(&second);
    assert_true(lull_companion_arrive(&first, &company, 11 + LULL_COMPANY_CPUS));
}

static void a_slice_that_a_rank_worked_through_shows_no_stranger(void **state)
{
    (void)state;
    struct lull_companion worker = join(1, START);
    struct lull_companion waiter = join(1, START + TEST_US);
    lull_companion_mark(&worker, 1, START + 2 * TEST_US, true);
    lull_companion_wipe(&worker);
    lull_companion_mark(&waiter, 1, START + SLICE, true);
    assert_false(lull_machine_has_stranger(1, START + SLICE));

    /* The same if it was at work all along, and has only now come to wait. */
    lull_companion_mark(&worker, 1, START + 2 * SLICE, false);
    lull_companion_mark(&waiter, 1, START + 2 * SLICE + TEST_US, true);
    assert_false(lull_machine_has_stranger(1, START + 2 * SLICE + TEST_US));
}

static void a_slice_that_nobody_accounts_for_shows_one(void **state)
{
    (void)state;
    struct lull_companion first = join(2, START);
    join(2, START + TEST_US);
    lull_companion_mark(&first, 2, START + SLICE, true);
    assert_true(lull_machine_has_stranger(2, START + SLICE));
    assert_int_equal(company.trails[2].gap_end, START + SLICE);
}

static void a_sleep_or_a_move_shows_none(void **state)
{
    (void)state;
    struct lull_companion member = join(3, START);
    lull_companion_wipe(&member);
    lull_companion_mark(&member, 3, START + SLICE, false);
    join(4, START);
    lull_companion_mark(&member, 4, START + 2 * SLICE, true);
    assert_false(lull_machine_has_stranger(3, START + 2 * SLICE));
    assert_false(lull_machine_has_stranger(4, START + 2 * SLICE));
}

static void another_process_s_finding_counts_while_it_is_fresh(void **state)
{
    (void)state;
    for (int cpu = 5; cpu <= 6; cpu++) {
        company.trails[cpu].gap_start = START;
        company.trails[cpu].gap_end = START + SLICE;
    }
    join(5, START + 2 * SLICE);
    assert_true(lull_machine_has_stranger(5, START + 2 * SLICE));
    join(6, 2 * START);
    assert_false(lull_machine_has_stranger(6, START + 2 * SLICE));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_are_counted_where_they_last_ran),
        cmocka_unit_test(a_slice_that_a_rank_worked_through_shows_no_stranger),
        cmocka_unit_test(a_slice_that_nobody_accounts_for_shows_one),
        cmocka_unit_test(a_sleep_or_a_move_shows_none),
        cmocka_unit_test(another_process_s_finding_counts_while_it_is_fresh),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
