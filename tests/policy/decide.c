/* The policy, driven with made-up observations. */
#include "support/support.h"
#include "sync/tree.h"
#include "wait/arrivals.h"
#include "wait/history.h"
#include "wait/policy.h"

enum {
    CASES = 200000,
    CPUS = 256
};

static const struct lull_observations hopeful = {
    .wake_cost_ns = 30 * TEST_US, .first_spin_pays = true, .patience_pays = true};

static struct lull_observations make_up(uint64_t *random)
{
    uint64_t spent = test_below(random, UINT64_C(1) << test_below(random, 24));
    return (struct lull_observations){
        .peer = (enum lull_peer)test_below(random, 4),
        .spent_ns = spent,
        .unyielded_ns = test_below(random, spent + 1),
        .wake_cost_ns = test_below(random, UINT64_C(1) << test_below(random, 24)),
        .crowded = test_below(random, 2),
        .foreign_load = test_below(random, 2),
        .overdue = test_below(random, 2),
        .first_spin_pays = test_below(random, 2),
        .patience_pays = test_below(random, 4) != 0,
        .quota_spent = test_below(random, 4) == 0,
    };
}

static void its_rules_hold_for_any_observations(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    for (int index = 0; index < CASES; index++) {
        struct lull_observations seen = make_up(&random);
        enum lull_action action = lull_policy_decide(&seen);
        assert_false(action == LULL_SPIN && seen.peer == LULL_PEER_HERE);
        assert_false(action == LULL_YIELD && seen.foreign_load);
        assert_false(action == LULL_SPIN && seen.overdue && !seen.foreign_load);
        assert_false(action != LULL_SLEEP && !seen.patience_pays);
        assert_false(action != LULL_SLEEP && seen.quota_spent && seen.spent_ns >= LULL_BRIEF_NS);
        assert_false(action != LULL_SLEEP && seen.spent_ns >= TEST_MS);
        /* Waiting longer never brings a waiter back from a sleep. */
        seen.spent_ns += test_below(&random, TEST_MS);
        assert_false(action == LULL_SLEEP && lull_policy_decide(&seen) != LULL_SLEEP);
    }
}

static void a_distant_peers_budget_holds_only_where_it_costs_nobody(void **state)
{
    (void)state;
    struct lull_observations seen = hopeful;
    seen.peer = LULL_PEER_ELSEWHERE;
    seen.distant = true;
    seen.spent_ns = 500 * TEST_US - 1;
    assert_int_equal(lull_policy_decide(&seen), LULL_SPIN);
    struct lull_observations others[] = {seen, seen, seen};
    others[0].spent_ns++;
    others[1].foreign_load = true;
    others[2].quota_spent = true;
    for (size_t index = 0; index < TEST_COUNT(others); index++) {
        assert_int_equal(lull_policy_decide(&others[index]), LULL_SLEEP);
    }
}

static void a_baseline_is_left_only_on_evidence(void **state)
{
    (void)state;
    uint64_t random = test_seed(3);
    for (int index = 0; index < CASES; index++) {
        struct lull_observations seen = make_up(&random);
        seen.baseline = test_below(&random, 2) ? LULL_BASELINE_SPIN : LULL_BASELINE_YIELD;
        seen.waited_ns = seen.spent_ns + test_below(&random, 150 * TEST_MS);
        seen.cpu_shared = test_below(&random, 2);
        seen.cpu_computing = test_below(&random, 2);
        seen.quota_tight = seen.quota_spent;
        enum lull_action action = lull_policy_decide(&seen);
        bool is_long =
            seen.waited_ns >= (seen.cpu_shared ? 100 : 20) * TEST_MS || !seen.patience_pays;
        bool is_free = !seen.foreign_load && !seen.cpu_shared && !seen.quota_tight;
        assert_false(action == LULL_SLEEP && is_free && !is_long);
        assert_false(action != LULL_SLEEP && is_long);
        assert_false(action == LULL_YIELD && seen.foreign_load);
        assert_false(action == LULL_SPIN && seen.baseline == LULL_BASELINE_YIELD &&
                     !seen.foreign_load);
        assert_false(action == LULL_YIELD && seen.baseline == LULL_BASELINE_SPIN &&
                     seen.cpu_shared && seen.cpu_computing);
        assert_false(action != LULL_SLEEP && seen.quota_tight && seen.spent_ns >= LULL_BRIEF_NS);
    }
}

static void a_forced_mode_ignores_them(void **state)
{
    (void)state;
    uint64_t random = test_seed(1);
    for (int index = 0; index < CASES; index++) {
        struct lull_observations seen = make_up(&random);
        seen.mode = LULL_WAIT_SPIN;
        assert_int_equal(lull_policy_decide(&seen), LULL_SPIN);
        seen.mode = LULL_WAIT_YIELD;
        assert_int_equal(lull_policy_decide(&seen), LULL_YIELD);
        seen.mode = LULL_WAIT_SLEEP;
        assert_int_equal(lull_policy_decide(&seen), LULL_SLEEP);
    }
}

static void each_regime_starts_with_its_best_policy(void **state)
{
    (void)state;
    struct lull_observations seen = hopeful;
    seen.peer = LULL_PEER_ELSEWHERE;
    assert_int_equal(lull_policy_decide(&seen), LULL_SPIN);
    seen.foreign_load = true;
    seen.spent_ns = seen.unyielded_ns = 40 * TEST_US;
    assert_int_equal(lull_policy_decide(&seen), LULL_SPIN);

    seen = hopeful;
    seen.peer = LULL_PEER_HERE;
    assert_int_equal(lull_policy_decide(&seen), LULL_YIELD);
    seen.foreign_load = true;
    assert_int_equal(lull_policy_decide(&seen), LULL_SLEEP);

    seen = hopeful;
    seen.peer = LULL_PEER_ELSEWHERE_CPU_SHARED;
    seen.foreign_load = true;
    assert_int_equal(lull_policy_decide(&seen), LULL_SLEEP);

    seen = hopeful;
    seen.crowded = true;
    seen.first_spin_pays = false;
    assert_int_equal(lull_policy_decide(&seen), LULL_YIELD);
}

static void a_spin_outlasts_a_wake_up(void **state)
{
    (void)state;
    for (uint64_t cost = TEST_US; cost <= 200 * TEST_US; cost += TEST_US) {
        struct lull_observations seen = hopeful;
        seen.wake_cost_ns = cost;
        seen.spent_ns = cost + cost / 2;
        assert_int_not_equal(lull_policy_decide(&seen), LULL_SLEEP);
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

static void a_way_that_misses_is_tried_rarely_and_one_hit_restores_it(void **state)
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

/* Parties arrive in a random order, some on another CPU than the last time. */
static void play_phases(unsigned parties, uint64_t *random)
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
        for (unsigned turn = 0; turn < parties; turn++) {
            unsigned pick = turn + (unsigned)test_below(random, parties - turn);
            unsigned party = order[pick];
            order[pick] = order[turn];
            order[turn] = party;
            unsigned cpu = (party + shift) % CPUS;
            assert_false(lull_tree_is_complete(&tree, phase));
            assert_int_equal(lull_tree_arrive(&tree, party, phase), turn == parties - 1);
            lull_arrivals_arrive(rows, &homes[party], cpu, phase);
            struct lull_observations seen = hopeful;
            seen.peer = lull_arrivals_locate(&rows[cpu], phase);
            spinners += lull_policy_decide(&seen) == LULL_SPIN;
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
        play_phases(parties, &random);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(its_rules_hold_for_any_observations),
        cmocka_unit_test(a_distant_peers_budget_holds_only_where_it_costs_nobody),
        cmocka_unit_test(a_baseline_is_left_only_on_evidence),
        cmocka_unit_test(a_forced_mode_ignores_them),
        cmocka_unit_test(each_regime_starts_with_its_best_policy),
        cmocka_unit_test(a_spin_outlasts_a_wake_up),
        cmocka_unit_test(timed_sleeps_keep_in_proportion),
        cmocka_unit_test(a_way_that_misses_is_tried_rarely_and_one_hit_restores_it),
        cmocka_unit_test(a_barrier_on_256_cpus_has_one_spinner_on_each),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
