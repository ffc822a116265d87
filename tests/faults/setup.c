/* Each allocation and system call of each set-up call in one process fails in turn. */
#include "faults/inject.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static void of_an_event(void **state)
{
    (void)state;
    inject_all(use_event, NULL, 0);
}

static void of_a_barrier(void **state)
{
    (void)state;
    inject_all(use_barrier, NULL, 1);
}

static void of_an_engine(void **state)
{
    (void)state;
    inject_all(use_engine, NULL, 40);
}

static void of_a_world(void **state)
{
    (void)state;
    inject_all(use_world, NULL, 6);
}

static void of_a_pool(void **state)
{
    (void)state;
    inject_all(use_pool, NULL, 25);
}

static void of_a_job_of_one(void **state)
{
    (void)state;
    inject_all(use_job, NULL, 12);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static void of_the_trace(void **state)
{
    (void)state;
    char folder[] = "/tmp/lull-faults-XXXXXX";
    assert_non_null(mkdtemp(folder));
    test_setenv("LULL_TRACE", folder);
    inject_all(use_barrier, NULL, 4);
    test_setenv("LULL_TRACE", NULL);
    assert_int_equal(nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(of_an_event),  cmocka_unit_test(of_a_barrier),
        cmocka_unit_test(of_an_engine), cmocka_unit_test(of_a_world),
        cmocka_unit_test(of_a_pool),    cmocka_unit_test(of_a_job_of_one),
        cmocka_unit_test(of_the_trace),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
