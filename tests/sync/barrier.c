/* The thread barrier: its phases, the split form, timeouts, and destroying it early. */
#include "support/support.h"

#include <lull/lull.h>

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

static lull_barrier *create(unsigned parties)
{
    lull_barrier *barrier = NULL;
    CHECK(lull_barrier_create(parties, &barrier) == 0);
    return barrier;
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    lull_barrier *barrier = NULL;
    CHECK_ERROR(lull_barrier_create(0, &barrier), -EINVAL, "part");
    CHECK_ERROR(lull_barrier_create(LULL_MAX_PARTIES + 1, &barrier), -EINVAL, "65536");
    lull_barrier_destroy(NULL);
    barrier = create(2);
    CHECK_ERROR(lull_barrier_arrive(barrier, 2), -EINVAL, "part");
    CHECK_ERROR(lull_barrier_test(barrier, UINT_MAX), -EINVAL, "part");
    CHECK_ERROR(lull_barrier_wait(barrier, 2, LULL_FOREVER), -EINVAL, "part");
    CHECK_ERROR(lull_barrier_test(barrier, 0), -EINVAL, "arrive");
    assert_int_equal(lull_barrier_arrive(barrier, 0), 0);
    CHECK_ERROR(lull_barrier_arrive(barrier, 0), -EALREADY, "arrive");
    assert_int_equal(lull_barrier_test(barrier, 0), 0);
    lull_barrier_destroy(barrier);
}

static void a_party_that_timed_out_stays_arrived(void **state)
{
    (void)state;
    lull_barrier *barrier = create(2);
    for (unsigned phase = 0; phase < 4; phase++) {
        unsigned early = phase % 2;
        uint64_t deadline = lull_now() + TEST_MS;
        CHECK_ERROR(lull_barrier_wait(barrier, early, deadline), -ETIMEDOUT, "");
        assert_true(lull_now() >= deadline);
        assert_int_equal(lull_barrier_wait(barrier, early, 0), -ETIMEDOUT);
        assert_int_equal(lull_barrier_arrive(barrier, early), -EALREADY);
        assert_int_equal(lull_barrier_wait(barrier, 1 - early, LULL_FOREVER), 0);
        assert_int_equal(lull_barrier_wait(barrier, early, 0), 0);
    }
    lull_barrier_destroy(barrier);
}

/* One thread acts for every party in a random order, against a model that counts arrivals. */
static void follow_the_model(unsigned parties, uint64_t *random)
{
    lull_barrier *barrier = create(parties);
    unsigned *arrivals = test_allocate(parties * sizeof *arrivals);
    bool *inside = test_allocate(parties * sizeof *inside);
    unsigned full_phases = 0;
    unsigned missing = parties;
    while (full_phases < 4) {
        unsigned party = (unsigned)test_below(random, parties);
        uint64_t call = test_below(random, 3);
        bool was_inside = inside[party];
        if (call != 0 && !was_inside) {
            inside[party] = true;
            arrivals[party]++;
            if (--missing == 0) {
                full_phases++;
                missing = parties;
            }
        }
        bool complete = arrivals[party] <= full_phases;
        if (call == 0) {
            assert_int_equal(lull_barrier_test(barrier, party), was_inside ? complete : -EINVAL);
        } else if (call == 1) {
            assert_int_equal(lull_barrier_wait(barrier, party, 0), complete ? 0 : -ETIMEDOUT);
        } else {
            assert_int_equal(lull_barrier_arrive(barrier, party), was_inside ? -EALREADY : 0);
        }
        inside[party] = inside[party] && (call == 2 || !complete);
    }
    /* The memory is freed only once every party has completed the last full phase. */
    for (unsigned party = 0; party < parties; party++) {
        assert_true(!inside[party] || lull_barrier_test(barrier, party) == 1);
    }
    lull_barrier_destroy(barrier);
    free(inside);
    free(arrivals);
}

static void any_order_of_calls_matches_the_model(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    for (unsigned parties = 1; parties < 600; parties += 1 + parties / 70 * 37) {
        follow_the_model(parties, &random);
    }
}

static void the_maximum_number_of_parties_works(void **state)
{
    (void)state;
    lull_barrier *barrier = create(LULL_MAX_PARTIES);
    for (unsigned party = 0; party < LULL_MAX_PARTIES; party++) {
        assert_true(party == 0 || lull_barrier_test(barrier, 0) == 0);
        assert_int_equal(lull_barrier_arrive(barrier, party), 0);
    }
    assert_int_equal(lull_barrier_test(barrier, 0), 1);
    lull_barrier_destroy(barrier);
    for (unsigned party = 1; party < LULL_MAX_PARTIES; party++) {
        assert_int_equal(lull_barrier_test(barrier, party), 1);
    }
}

enum {
    MAX_THREADS = 300
};

/* The data is not atomic. It has two copies, because a party can be one phase ahead of a reader. */
struct phases {
    lull_barrier *barrier;
    unsigned parties;
    struct test_budget budget;
    bool last[2];
    unsigned written[2][MAX_THREADS];
};

static void complete_in_a_random_way(lull_barrier *barrier, unsigned party, uint64_t *random)
{
    uint64_t way = test_below(random, 4);
    bool passed = false;
    if (way == 0) {
        CHECK(lull_barrier_arrive(barrier, party) == 0);
        test_random_pause(random);
        passed = lull_barrier_test(barrier, party) == 1;
    } else if (way == 1) {
        passed =
            lull_barrier_wait(barrier, party, lull_now() + test_below(random, 60 * TEST_US)) == 0;
    }
    CHECK(passed || lull_barrier_wait(barrier, party, LULL_FOREVER) == 0);
}

static void run_phases(void *arg, unsigned party)
{
    struct phases *phases = arg;
    uint64_t random = test_seed(party);
    bool last = false;
    for (unsigned phase = 1; !last; phase++) {
        phases->written[phase % 2][party] = phase;
        if (party == 0) {
            phases->last[phase % 2] = !test_budget_left(&phases->budget);
        }
        test_random_pause(&random);
        complete_in_a_random_way(phases->barrier, party, &random);
        for (unsigned other = 0; other < phases->parties; other++) {
            CHECK(phases->written[phase % 2][other] == phase);
        }
        last = phases->last[phase % 2];
    }
}

static void run_parties(unsigned parties)
{
    struct phases phases = {
        .barrier = create(parties), .parties = parties, .budget = test_budget(50 * TEST_MS)};
    test_team_run(parties, run_phases, &phases);
    lull_barrier_destroy(phases.barrier);
}

static void a_few_threads_keep_in_step(void **state)
{
    (void)state;
    for (unsigned parties = 1; parties <= 3; parties++) {
        run_parties(parties);
    }
}

static void many_threads_keep_in_step(void **state)
{
    (void)state;
    const unsigned sizes[] = {5, 8, 17, 65, TEST_UNDER_TSAN ? 100 : MAX_THREADS};
    for (size_t index = 0; index < TEST_COUNT(sizes); index++) {
        run_parties(sizes[index]);
    }
}

static void wait_once(void *barrier, unsigned party)
{
    CHECK(lull_barrier_wait(barrier, party, LULL_FOREVER) == 0);
}

static void arriving_without_waiting_wakes_the_sleepers(void **state)
{
    (void)state;
    lull_barrier *barrier = create(20);
    struct test_team *team = test_team_start(10, wait_once, barrier);
    test_team_await_sleep(team);
    for (unsigned party = 10; party < 20; party++) {
        assert_int_equal(lull_barrier_arrive(barrier, party), 0);
    }
    test_team_join(team);
    for (unsigned party = 10; party < 20; party++) {
        assert_int_equal(lull_barrier_test(barrier, party), 1);
    }
    lull_barrier_destroy(barrier);
}

enum {
    SHORT_LIVED_BARRIERS = 150
};

struct short_lived {
    lull_barrier *barriers[SHORT_LIVED_BARRIERS];
    atomic_uint returned[SHORT_LIVED_BARRIERS];
};

static void destroy_if_first(void *arg, unsigned party)
{
    struct short_lived *set = arg;
    uint64_t random = test_seed(party);
    for (unsigned index = 0; index < SHORT_LIVED_BARRIERS; index++) {
        for (unsigned phase = 0; phase <= index % 2; phase++) {
            complete_in_a_random_way(set->barriers[index], party, &random);
        }
        if (atomic_fetch_add_explicit(&set->returned[index], 1, memory_order_relaxed) == 0) {
            lull_barrier_destroy(set->barriers[index]);
        }
    }
}

/* The sanitizers would report a use after free, or a barrier that is never freed. */
static void the_first_to_return_may_destroy_it(void **state)
{
    (void)state;
    for (unsigned parties = 2; parties <= 18; parties *= 3) {
        struct short_lived set = {0};
        for (unsigned index = 0; index < SHORT_LIVED_BARRIERS; index++) {
            set.barriers[index] = create(parties);
        }
        test_team_run(parties, destroy_if_first, &set);
        assert_int_equal(set.returned[SHORT_LIVED_BARRIERS - 1], parties);
    }
}

int main(void)
{
    const struct CMUnitTest single_threaded[] = {
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(any_order_of_calls_matches_the_model),
        cmocka_unit_test(the_maximum_number_of_parties_works),
    };
    const struct CMUnitTest any_policy[] = {
        cmocka_unit_test(a_party_that_timed_out_stays_arrived),
        cmocka_unit_test(a_few_threads_keep_in_step),
    };
    const struct CMUnitTest with_sleepers[] = {
        cmocka_unit_test(many_threads_keep_in_step),
        cmocka_unit_test(arriving_without_waiting_wakes_the_sleepers),
        cmocka_unit_test(the_first_to_return_may_destroy_it),
    };
    return TEST_RUN_UNDER("auto", single_threaded) +
           TEST_RUN_UNDER("auto sleep yield spin", any_policy) +
           TEST_RUN_UNDER("auto sleep", with_sleepers);
}
