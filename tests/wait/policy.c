/* The waiting policy, backoff and arrival counts, driven with simulated observations. */
#include "wait/policy.h"
#include "support/support.h"
#include "sync/tree.h"
#include "wait/arrivals.h"
#include "wait/history.h"

enum {
    CASES = 200000,
    CPUS = 256
};

static const struct lull_observations favourable = {
    .wake_cost_ns = 30 * TEST_US, .try_first_spin = true, .try_staying_awake = true};

static struct lull_observations random_observations(uint64_t *random)
{
    uint64_t spent = test_below(random, UINT64_C(1) << test_below(random, 24));
    return (struct lull_observations){
        .peer = (enum lull_peer)test_below(random, 4),
        .spent_ns = spent,
        .spun_since_yield_ns = test_below(random, spent + 1),
        .wake_cost_ns = test_below(random, UINT64_C(1) << test_below(random, 24)),
        .yield_switched = test_below(random, 2),
        .foreign_load = test_below(random, 2),
        .yield_overdue = test_below(random, 2),
        .try_first_spin = test_below(random, 2),
        .try_staying_awake = test_below(random, 4) != 0,
        .quota_exhausted = test_below(random, 4) == 0,
        .try_long_spin = test_below(random, 2),
    };
}

static void the_rules_hold_for_any_observations(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    for (int index = 0; index < CASES; index++) {
        struct lull_observations observed = random_observations(&random);
        observed.cpu_shared = test_below(&random, 2);
        observed.waited_ns = observed.spent_ns + test_below(&random, TEST_MS);
        enum lull_action action = lull_policy_decide(&observed);
        assert_false(action == LULL_SPIN && observed.peer == LULL_PEER_HERE);
        assert_false(action == LULL_YIELD && observed.foreign_load);
        assert_false(action == LULL_SPIN && observed.yield_overdue && !observed.foreign_load);
        assert_false(action != LULL_SLEEP && !observed.try_staying_awake);
        assert_false(action != LULL_SLEEP && observed.quota_exhausted &&
                     observed.spent_ns >= LULL_BRIEF_SPIN_NS);
        assert_false(action != LULL_SLEEP && observed.spent_ns >= TEST_MS);
        assert_false(action != LULL_SLEEP && observed.foreign_load && observed.cpu_shared &&
                     !observed.try_first_spin);
        bool may_be_patient = observed.try_long_spin && !observed.foreign_load &&
                              observed.peer != LULL_PEER_UNKNOWN &&
                              observed.waited_ns < lull_policy_long_budget(&observed);
        assert_false(action != LULL_SLEEP && observed.cpu_shared && !may_be_patient &&
                     observed.spent_ns >= lull_policy_budget(&observed));
        /* Once the policy has decided to sleep, more time spent never reverses that. */
        observed.spent_ns += test_below(&random, TEST_MS);
        assert_false(action == LULL_SLEEP && lull_policy_decide(&observed) != LULL_SLEEP);
    }
}

static void stacking_credit_only_delays_a_sleep_on_an_unwanted_cpu(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    unsigned delayed = 0;
    for (int index = 0; index < CASES; index++) {
        struct lull_observations observed = random_observations(&random);
        observed.baseline = (enum lull_baseline)test_below(&random, 4);
        observed.peer = (enum lull_peer)test_below(&random, 6);
        observed.waited_ns = observed.spent_ns;
        observed.cpu_shared = test_below(&random, 2);
        observed.cpu_wanted = observed.yield_switched && test_below(&random, 2);
        observed.quota_tight = observed.quota_exhausted;
        enum lull_action usual = lull_policy_decide(&observed);
        observed.stacking_credit_ns = test_below(&random, 10 * TEST_MS);
        enum lull_action action = lull_policy_decide(&observed);
        if (action == usual) {
            continue;
        }
        delayed++;
        assert_int_equal(usual, LULL_SLEEP);
        assert_true(observed.waited_ns < observed.stacking_credit_ns);
        assert_false(observed.quota_tight);
        assert_false(observed.peer == LULL_PEER_RUNNING || observed.peer == LULL_PEER_NOT_RUNNING);
        assert_false(observed.foreign_load ? action == LULL_YIELD || observed.cpu_shared ||
                                                 observed.peer == LULL_PEER_HERE
                                           : observed.cpu_wanted);
    }
    assert_int_not_equal(delayed, 0);
}

static void a_remote_peer_gets_a_longer_budget_only_on_a_free_cpu(void **state)
{
    (void)state;
    struct lull_observations observed = favourable;
    observed.peer = LULL_PEER_ELSEWHERE;
    observed.peer_is_remote = true;
    observed.spent_ns = 500 * TEST_US - 1;
    assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);
    struct lull_observations others[] = {observed, observed, observed};
    others[0].spent_ns++;
    others[1].foreign_load = true;
    others[2].quota_exhausted = true;
    for (size_t index = 0; index < TEST_COUNT(others); index++) {
        assert_int_equal(lull_policy_decide(&others[index]), LULL_SLEEP);
    }
}

static void a_contender_stays_awake_only_for_a_running_owner(void **state)
{
    (void)state;
    uint64_t random = test_seed(4);
    for (int index = 0; index < CASES; index++) {
        struct lull_observations observed = random_observations(&random);
        observed.peer = LULL_PEER_NOT_RUNNING;
        assert_int_equal(lull_policy_decide(&observed), LULL_SLEEP);
        observed.peer = LULL_PEER_RUNNING;
        enum lull_action action = lull_policy_decide(&observed);
        uint64_t budget = lull_policy_budget(&observed);
        assert_int_not_equal(action, LULL_YIELD);
        struct lull_observations shared = observed;
        shared.cpu_shared = true;
        assert_false(lull_policy_allows_long_budget(&shared));
        assert_false(action == LULL_SPIN &&
                     observed.spent_ns >= (observed.foreign_load ? budget : 10 * budget));
        assert_false(action == LULL_SLEEP && observed.spent_ns < budget &&
                     observed.try_staying_awake && !observed.quota_exhausted);
    }
}

static void a_contender_spins_only_briefly_on_a_shared_cpu(void **state)
{
    (void)state;
    struct lull_observations observed = favourable;
    observed.peer = LULL_PEER_RUNNING;
    observed.cpu_shared = true;
    observed.since_yield_ns = TEST_SECOND;
    assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);
    observed.spent_ns = LULL_BRIEF_SPIN_NS;
    assert_int_equal(lull_policy_decide(&observed), LULL_SLEEP);
    observed.foreign_load = true;
    assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);
}

static void a_team_never_yields_to_foreign_load_or_stays_awake_for_long(void **state)
{
    (void)state;
    uint64_t random = test_seed(3);
    for (int index = 0; index < CASES; index++) {
        struct lull_observations observed = random_observations(&random);
        observed.baseline = LULL_BASELINE_TEAM;
        observed.waited_ns = observed.spent_ns + test_below(&random, TEST_MS);
        observed.cpu_shared = test_below(&random, 2);
        observed.cpu_computing = test_below(&random, 2);
        observed.long_waits_end_soon = test_below(&random, 2);
        enum lull_action action = lull_policy_decide(&observed);
        assert_false(action == LULL_YIELD && observed.foreign_load);
        assert_false(action == LULL_YIELD && observed.cpu_shared && observed.cpu_computing);
        assert_false(action == LULL_SPIN && observed.cpu_shared &&
                     observed.spent_ns >= 10 * TEST_US);
        assert_false(action != LULL_SLEEP && observed.waited_ns >= 2 * TEST_MS);
    }
}

static void a_team_spins_for_longer_only_where_that_has_ended_waits(void **state)
{
    (void)state;
    struct lull_observations observed = favourable;
    observed.baseline = LULL_BASELINE_TEAM;
    observed.waited_ns = observed.spent_ns = 300 * TEST_US - 1;
    assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);
    observed.waited_ns = observed.spent_ns = 300 * TEST_US;
    assert_int_equal(lull_policy_decide(&observed), LULL_SLEEP);
    observed.long_waits_end_soon = true;
    observed.waited_ns = observed.spent_ns = 2 * TEST_MS - 1;
    assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);
    observed.cpu_shared = true;
    assert_int_equal(lull_policy_decide(&observed), LULL_SLEEP);
}

static void a_wait_deviates_from_its_baseline_only_on_evidence(void **state)
{
    (void)state;
    uint64_t random = test_seed(3);
    for (int index = 0; index < CASES; index++) {
        struct lull_observations observed = random_observations(&random);
        observed.baseline = test_below(&random, 2) ? LULL_BASELINE_SPIN : LULL_BASELINE_YIELD;
        observed.waited_ns = observed.spent_ns + test_below(&random, 150 * TEST_MS);
        observed.cpu_shared = test_below(&random, 2);
        observed.cpu_computing = test_below(&random, 2);
        observed.quota_tight = observed.quota_exhausted;
        enum lull_action action = lull_policy_decide(&observed);
        bool is_long = observed.waited_ns >= (observed.cpu_shared ? 100 : 20) * TEST_MS ||
                       !observed.try_staying_awake;
        bool is_free = !observed.foreign_load && !observed.cpu_shared && !observed.quota_tight;
        assert_false(action == LULL_SLEEP && is_free && !is_long);
        assert_false(action != LULL_SLEEP && is_long);
        assert_false(action == LULL_YIELD && observed.foreign_load);
        assert_false(action == LULL_SPIN && observed.baseline == LULL_BASELINE_YIELD &&
                     !observed.foreign_load);
        assert_false(action == LULL_YIELD && observed.baseline == LULL_BASELINE_SPIN &&
                     observed.cpu_shared && observed.cpu_computing);
        assert_false(action != LULL_SLEEP && observed.quota_tight &&
                     observed.spent_ns >= LULL_BRIEF_SPIN_NS);
    }
}

static void a_forced_mode_ignores_the_observations(void **state)
{
    (void)state;
    uint64_t random = test_seed(1);
    for (int index = 0; index < CASES; index++) {
        struct lull_observations observed = random_observations(&random);
        observed.mode = LULL_WAIT_SPIN;
        assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);
        observed.mode = LULL_WAIT_YIELD;
        assert_int_equal(lull_policy_decide(&observed), LULL_YIELD);
        observed.mode = LULL_WAIT_SLEEP;
        assert_int_equal(lull_policy_decide(&observed), LULL_SLEEP);
    }
}

static void each_regime_starts_with_its_best_policy(void **state)
{
    (void)state;
    struct lull_observations observed = favourable;
    observed.peer = LULL_PEER_ELSEWHERE;
    assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);
    observed.foreign_load = true;
    observed.spent_ns = observed.spun_since_yield_ns = 40 * TEST_US;
    assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);

    observed = favourable;
    observed.peer = LULL_PEER_HERE;
    assert_int_equal(lull_policy_decide(&observed), LULL_YIELD);
    observed.foreign_load = true;
    assert_int_equal(lull_policy_decide(&observed), LULL_SLEEP);

    observed = favourable;
    observed.peer = LULL_PEER_ELSEWHERE_CPU_SHARED;
    observed.foreign_load = true;
    assert_int_equal(lull_policy_decide(&observed), LULL_SLEEP);

    observed = favourable;
    observed.yield_switched = true;
    observed.try_first_spin = false;
    assert_int_equal(lull_policy_decide(&observed), LULL_YIELD);
}

static void quick_replies_survive_a_late_one_on_a_busy_shared_cpu(void **state)
{
    (void)state;
    struct lull_observations observed = favourable;
    observed.peer = LULL_PEER_ELSEWHERE;
    observed.foreign_load = observed.cpu_shared = true;
    observed.spent_ns = observed.wake_cost_ns = 10 * TEST_US;
    assert_int_equal(lull_policy_decide(&observed), LULL_SPIN);
}

static void a_spin_outlasts_a_wake_up(void **state)
{
    (void)state;
    for (uint64_t cost = TEST_US; cost <= 200 * TEST_US; cost += TEST_US) {
        struct lull_observations observed = favourable;
        observed.wake_cost_ns = cost;
        observed.spent_ns = cost + cost / 2;
        assert_int_not_equal(lull_policy_decide(&observed), LULL_SLEEP);
    }
}

static void timed_sleeps_keep_in_proportion(void **state)
{
    (void)state;
    for (uint64_t waited = 1; waited < UINT64_MAX / 2; waited += waited / 3 + 1) {
        uint64_t length = lull_policy_timed_sleep(waited);
        assert_in_range(length, 10 * TEST_US, 10 * TEST_MS);
        assert_true(length == 10 * TEST_US || length <= waited / 10);
        length = lull_policy_baseline_sleep(waited, false);
        assert_in_range(length, 10 * TEST_US, 40 * TEST_MS);
        assert_true(length == 10 * TEST_US || length <= waited / 20);
    }
}

static void backoff_grows_with_misses_and_one_hit_resets_it(void **state)
{
    (void)state;
    struct lull_backoff backoff = {0};
    int tries = 0;
    for (int wait = 0; wait < 12800; wait++) {
        if (lull_backoff_allows(&backoff)) {
            tries++;
            lull_backoff_miss(&backoff);
        }
    }
    assert_in_range(tries, 100, 110);
    lull_backoff_hit(&backoff);
    for (int wait = 0; wait < 100; wait++) {
        assert_true(lull_backoff_allows(&backoff));
        if (wait % 3 == 2) {
            lull_backoff_hit(&backoff);
        } else {
            lull_backoff_miss(&backoff);
        }
    }
}

/* Parties arrive in a random order, and migrate to another CPU every second phase. */
static void run_phases(unsigned parties, uint64_t *random)
{
    static struct lull_cpu_arrivals rows[CPUS];
    static struct lull_tree_node nodes[4 * CPUS];
    static unsigned homes[4 * CPUS];
    static unsigned order[4 * CPUS];
    for (unsigned index = 0; index < 4 * CPUS; index++) {
        rows[index % CPUS] = (struct lull_cpu_arrivals){0};
        nodes[index].arrivals = 0;
        homes[index] = 0;
        order[index] = index;
    }
    struct lull_tree tree = lull_tree_at(nodes, parties);
    for (uint64_t phase = 1; phase <= 6; phase++) {
        unsigned shift = (unsigned)(phase - 1) / 2;
        unsigned spinners = 0;
        for (unsigned arrival = 0; arrival < parties; arrival++) {
            unsigned pick = arrival + (unsigned)test_below(random, parties - arrival);
            unsigned party = order[pick];
            order[pick] = order[arrival];
            order[arrival] = party;
            unsigned cpu = (party + shift) % CPUS;
            assert_false(lull_tree_is_complete(&tree, phase));
            assert_int_equal(lull_tree_arrive(&tree, party, phase), arrival == parties - 1);
            lull_arrivals_arrive(rows, &homes[party], cpu, phase);
            struct lull_observations observed = favourable;
            observed.peer = lull_arrivals_locate(&rows[cpu], phase);
            spinners += lull_policy_decide(&observed) == LULL_SPIN;
        }
        assert_true(lull_tree_is_complete(&tree, phase));
        /* One phase after a move, the last party on each CPU spins, and no other does. */
        if (phase % 2 == 0) {
            assert_int_equal(spinners, parties < CPUS ? parties : CPUS);
        }
    }
}

static void a_barrier_on_256_cpus_has_one_spinner_on_each(void **state)
{
    (void)state;
    uint64_t random = test_seed(2);
    for (unsigned parties = 1; parties <= 4 * CPUS; parties += parties < 70 ? 1 : 53) {
        run_phases(parties, &random);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rules_hold_for_any_observations),
        cmocka_unit_test(stacking_credit_only_delays_a_sleep_on_an_unwanted_cpu),
        cmocka_unit_test(a_remote_peer_gets_a_longer_budget_only_on_a_free_cpu),
        cmocka_unit_test(a_contender_stays_awake_only_for_a_running_owner),
        cmocka_unit_test(a_contender_spins_only_briefly_on_a_shared_cpu),
        cmocka_unit_test(a_team_never_yields_to_foreign_load_or_stays_awake_for_long),
        cmocka_unit_test(a_team_spins_for_longer_only_where_that_has_ended_waits),
        cmocka_unit_test(a_wait_deviates_from_its_baseline_only_on_evidence),
        cmocka_unit_test(a_forced_mode_ignores_the_observations),
        cmocka_unit_test(each_regime_starts_with_its_best_policy),
        cmocka_unit_test(quick_replies_survive_a_late_one_on_a_busy_shared_cpu),
        cmocka_unit_test(a_spin_outlasts_a_wake_up),
        cmocka_unit_test(timed_sleeps_keep_in_proportion),
        cmocka_unit_test(backoff_grows_with_misses_and_one_hit_resets_it),
        cmocka_unit_test(a_barrier_on_256_cpus_has_one_spinner_on_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
