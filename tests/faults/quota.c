/*
 * Tests lull under a real CPU quota. The argument is a cgroup v2 whose child "inner" holds this
 * process. The test rewrites the limits of both, so it runs only in a virtual machine, from
 * tests/guest/rdma/quota.
 */
#include "support/support.h"
#include "torture/torture.h"

#include <lull/lull.h>

#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>

static const char *parent;

/* `percent` is a share of one CPU, or 0 for no limit. */
static void set_quota(const char *cgroup, unsigned percent)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s/cpu.max", parent, cgroup);
    FILE *file = fopen(path, "we");
    CHECK(file != NULL);
    CHECK((percent != 0 ? fprintf(file, "%u 100000", percent * 1000) : fputs("max", file)) > 0);
    CHECK(fclose(file) == 0);
}

static int lift_quotas(void **state)
{
    (void)state;
    set_quota(".", 0);
    set_quota("inner", 0);
    return 0;
}

static void usable_cpus_follow_the_smallest_quota(void **state)
{
    (void)state;
    assert_int_equal(lull_usable_cpus(), 2);
    set_quota("inner", 150);
    assert_int_equal(lull_usable_cpus(), 2);
    set_quota("inner", 100);
    assert_int_equal(lull_usable_cpus(), 1);
    set_quota("inner", 400);
    assert_int_equal(lull_usable_cpus(), 2);
    set_quota(".", 50);
    assert_int_equal(lull_usable_cpus(), 1);
    set_quota(".", 0);
    assert_int_equal(lull_usable_cpus(), 2);
}

/*
 * In the ping-pong, two threads on separate CPUs work alternately. Each wait is short enough to end
 * while spinning.
 */
#define WORK_NS (15 * TEST_US)

static struct {
    lull_event event;
    atomic_uint exchanges;
    atomic_uint stop;
} ping_pong;

static bool is_turn_of(void *side)
{
    return test_is_set(&ping_pong.stop) ||
           atomic_load(&ping_pong.exchanges) % 2 == *(unsigned *)side;
}

static void run_side(void *unused, unsigned side)
{
    (void)unused;
    cpu_set_t mask;
    CPU_ZERO(&mask);
    CPU_SET(side, &mask);
    CHECK(sched_setaffinity(0, sizeof mask, &mask) == 0);
    while (!test_is_set(&ping_pong.stop)) {
        CHECK(lull_event_wait(&ping_pong.event, is_turn_of, &side, LULL_FOREVER) == 0);
        for (uint64_t end = lull_now() + WORK_NS; lull_now() < end;) {
        }
        atomic_fetch_add(&ping_pong.exchanges, 1);
        lull_event_notify(&ping_pong.event);
    }
}

/* Watches the ping-pong until, over one interval, its waits mostly sleep or hardly ever do. */
static void await_waits_that(bool sleep)
{
    enum {
        MAX_INTERVALS = 100
    };
    for (unsigned interval = 0; interval < MAX_INTERVALS; interval++) {
        uint64_t exchanges = atomic_load(&ping_pong.exchanges);
        uint64_t sleeps = lull_counter_read(LULL_COUNTER_SLEEPS);
        test_sleep(500 * TEST_MS);
        exchanges = atomic_load(&ping_pong.exchanges) - exchanges;
        sleeps = lull_counter_read(LULL_COUNTER_SLEEPS) - sleeps;
        print_message("%" PRIu64 " sleeps in %" PRIu64 " exchanges\n", sleeps, exchanges);
        if (sleep ? sleeps > exchanges / 2 : sleeps < exchanges / 10) {
            return;
        }
    }
    fail();
}

static void spinning_is_cut_while_the_quota_is_tight(void **state)
{
    (void)state;
    assert_int_equal(lull_event_init(&ping_pong.event, 0), 0);
    /* A quota that is never reached changes nothing. */
    set_quota("inner", 400);
    struct test_team *team = test_team_start(2, run_side, NULL);
    await_waits_that(false);
    set_quota(".", 50);
    await_waits_that(true);
    set_quota(".", 0);
    await_waits_that(false);
    atomic_store(&ping_pong.stop, 1);
    lull_event_notify(&ping_pong.event);
    test_team_join(team);
}

static void all_parts_work_while_they_are_throttled(void **state)
{
    (void)state;
    set_quota("inner", 50);
    /* This seed selects the default policy and no trace. */
    assert_true(torture_run(&(struct torture){.length_ns = 2 * TEST_SECOND, .seed = 2}));
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    parent = argv[1];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(usable_cpus_follow_the_smallest_quota, lift_quotas),
        cmocka_unit_test_teardown(spinning_is_cut_while_the_quota_is_tight, lift_quotas),
        cmocka_unit_test_teardown(all_parts_work_while_they_are_throttled, lift_quotas),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
