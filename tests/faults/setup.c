/* Fails each allocation and system call of each set-up call in turn, within one process. */
#include "faults/inject.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

static void event_setup_faults(void **state)
{
    (void)state;
    inject_all(use_event, NULL, 0);
}

static void barrier_setup_faults(void **state)
{
    (void)state;
    inject_all(use_barrier, NULL, 1);
}

static void engine_setup_faults(void **state)
{
    (void)state;
    inject_all(use_engine, NULL, 40);
}

static void world_setup_faults(void **state)
{
    (void)state;
    inject_all(use_world, NULL, 6);
}

static void pool_setup_faults(void **state)
{
    (void)state;
    inject_all(use_pool, NULL, 25);
}

static void single_rank_job_setup_faults(void **state)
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

static void trace_setup_faults(void **state)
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
        cmocka_unit_test(event_setup_faults),  cmocka_unit_test(barrier_setup_faults),
        cmocka_unit_test(engine_setup_faults), cmocka_unit_test(world_setup_faults),
        cmocka_unit_test(pool_setup_faults),   cmocka_unit_test(single_rank_job_setup_faults),
        cmocka_unit_test(trace_setup_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
