/* The budget's decision, on a simulated machine with a fair scheduler. */
#include "pool/budget.h"
#include "support/support.h"

#define SAMPLE_NS (20 * TEST_MS)

enum {
    A_SECOND = 50 /* samples */
};

struct machine {
    unsigned cpus;
    unsigned limit;
    unsigned share_percent;
    double threads;         /* the application's runnable threads */
    double foreign_threads; /* runnable threads of other processes */
    double delay;           /* extra waiting of the application, in CPUs, with no visible cause */
    unsigned overrunning;   /* workers that run whatever the budget allows */
    unsigned blocked;
    bool hides_waiting;
    struct lull_budget budget;
};

/* Means over some samples, in CPUs. */
struct usage {
    double application;
    double workers;
    double throttled;
};

static struct lull_budget_sample run_sample(const struct machine *machine)
{
    unsigned allowed = machine->budget.allowed;
    unsigned workers = allowed > machine->blocked ? allowed - machine->blocked : 0;
    workers = workers > machine->overrunning ? workers : machine->overrunning;
    double runnable = machine->threads + machine->foreign_threads + workers;
    double speed = runnable > machine->cpus ? machine->cpus / runnable : 1;
    double waiting = machine->threads * (1 - speed) + machine->delay;
    return (struct lull_budget_sample){
        .elapsed_ns = SAMPLE_NS,
        .application_ns = (uint64_t)(machine->threads * speed * SAMPLE_NS),
        .waiting_ns = machine->hides_waiting ? 0 : (uint64_t)(waiting * SAMPLE_NS),
        .worker_ns = (uint64_t)(workers * speed * SAMPLE_NS),
        .cpus = machine->cpus,
        .limit = machine->limit != 0 ? machine->limit : machine->cpus,
        .blocked = machine->blocked,
        .share_percent = machine->share_percent != 0 ? machine->share_percent : 25};
}

static struct usage run(struct machine *machine, unsigned samples)
{
    struct usage usage = {0};
    for (unsigned count = 0; count < samples; count++) {
        struct lull_budget_sample sample = run_sample(machine);
        machine->budget = lull_budget_decide(machine->budget, &sample);
        assert_true(machine->budget.allowed <= sample.limit + sample.blocked);
        usage.application += (double)sample.application_ns / SAMPLE_NS / samples;
        usage.workers += (double)sample.worker_ns / SAMPLE_NS / samples;
        usage.throttled += machine->budget.throttled ? 1.0 / samples : 0;
    }
    return usage;
}

static double percent(struct usage usage)
{
    return 100 * usage.workers / (usage.workers + usage.application);
}

#define CHECK_BETWEEN(value, low, high) check_between(value, low, high, __LINE__)

static void check_between(double value, double low, double high, int line)
{
    if (!(value >= low && value <= high)) {
        fail_msg("line %d: %g is not from %g to %g", line, value, low, high);
    }
}

/* Checks the share in each one-second window that starts within the next second. */
static void check_share(struct machine *machine, double share)
{
    for (unsigned start = 0; start < A_SECOND; start++) {
        struct machine copy = *machine;
        struct usage usage = run(&copy, A_SECOND);
        CHECK_BETWEEN(percent(usage), 0.85 * share - 2, share + 1);
        CHECK_BETWEEN(usage.throttled, 0.99, 1.01);
        run(machine, 1);
    }
}

static void while_the_application_waits_workers_get_their_share(void **state)
{
    (void)state;
    static const unsigned cpus[] = {1, 2, 8, 256};
    static const unsigned shares[] = {5, 25, 50};
    for (size_t index = 0; index < TEST_COUNT(cpus) * TEST_COUNT(shares) * 3; index++) {
        unsigned count = cpus[index % TEST_COUNT(cpus)];
        unsigned share = shares[index / TEST_COUNT(cpus) % TEST_COUNT(shares)];
        size_t competitor = index / TEST_COUNT(cpus) / TEST_COUNT(shares);
        /* The CPUs are taken by the workers, by the application itself, or by other processes. */
        struct machine machine = {.cpus = count, .limit = 4 * count, .share_percent = share};
        machine.threads = competitor == 2 ? 1 : (double)((competitor + 1) * count);
        machine.foreign_threads = competitor == 2 ? 4 * count : 0;
        run(&machine, A_SECOND / 2);
        check_share(&machine, share);
    }
}

static void waiting_that_workers_do_not_cause_counts_too(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 8, .threads = 0.5, .delay = 0.5};
    run(&machine, 2 * A_SECOND);
    check_share(&machine, 25);
}

static void free_cpus_are_used_and_the_application_keeps_its_own(void **state)
{
    (void)state;
    static const unsigned cases[][2] = {{1, 0}, {2, 0}, {2, 1}, {8, 3}, {256, 0}, {256, 100}};
    for (size_t index = 0; index < TEST_COUNT(cases); index++) {
        struct machine machine = {.cpus = cases[index][0], .threads = cases[index][1]};
        run(&machine, 3);
        struct usage usage = run(&machine, A_SECOND);
        CHECK_BETWEEN(usage.application, 0.99 * machine.threads, machine.threads + 0.01);
        CHECK_BETWEEN(usage.application + usage.workers, 0.99 * machine.cpus, machine.cpus + 0.01);
        CHECK_BETWEEN(usage.throttled, 0, 0);
    }
}

static void an_idle_application_leaves_every_worker_free(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 2, .limit = 16, .foreign_threads = 10};
    run(&machine, 1);
    assert_int_equal(machine.budget.allowed, 16);
}

static void a_thread_that_wakes_now_and_then_causes_no_throttling(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 2};
    run(&machine, A_SECOND);
    for (unsigned count = 0; count < 5 * A_SECOND; count++) {
        /* Every 50 ms it waits for 4 ms and works for 1. */
        bool deferred_wakes = count % 5 == 0 || count % 5 == 2;
        struct lull_budget_sample sample = run_sample(&machine);
        sample.waiting_ns = deferred_wakes ? 4 * TEST_MS : 0;
        sample.application_ns = deferred_wakes ? TEST_MS : 0;
        sample.stalled = count % 7 == 0;
        machine.budget = lull_budget_decide(machine.budget, &sample);
        assert_int_equal(machine.budget.allowed, 2);
    }
}

static void the_first_second_of_a_change_keeps_the_share(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 2, .limit = 3};
    run(&machine, A_SECOND);
    machine.threads = 1;
    machine.foreign_threads = 6;
    CHECK_BETWEEN(percent(run(&machine, A_SECOND)), 20, 26);
}

static void cpus_that_come_free_are_soon_used(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 4, .threads = 1, .foreign_threads = 8};
    run(&machine, 5 * A_SECOND);
    struct machine without_application = machine;
    without_application.threads = 0;
    run(&without_application, 3);
    assert_int_equal(without_application.budget.allowed, 4);

    machine.foreign_threads = 0;
    run(&machine, 3 * A_SECOND / 2);
    CHECK_BETWEEN(run(&machine, A_SECOND).workers, 2.99, 3.01);
}

static void a_passing_disturbance_costs_little(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 2, .threads = 1};
    run(&machine, A_SECOND);
    machine.foreign_threads = 4;
    run(&machine, 2);
    machine.foreign_threads = 0;
    CHECK_BETWEEN(run(&machine, A_SECOND).workers, 0.9, 1.01);
}

static void a_task_that_overruns_is_charged_afterwards(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 1, .threads = 1};
    run(&machine, A_SECOND);
    machine.overrunning = 1;
    CHECK_BETWEEN(percent(run(&machine, A_SECOND)), 49, 51);
    machine.overrunning = 0;
    struct machine going_idle = machine;
    CHECK_BETWEEN(run(&machine, A_SECOND).workers, 0, 0);
    run(&machine, A_SECOND / 4);
    check_share(&machine, 25);

    /* A debt never keeps a CPU idle. */
    going_idle.threads = 0;
    run(&going_idle, 3);
    assert_int_equal(going_idle.budget.allowed, 1);
}

static void unused_credit_does_not_pile_up(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 1, .threads = 2};
    for (unsigned count = 0; count < 60 * A_SECOND; count++) {
        machine.budget.allowed = 0;
        run(&machine, 1);
    }
    CHECK_BETWEEN(percent(run(&machine, A_SECOND)), 20, 26.5);
}

static void a_wait_that_has_not_ended_is_not_taken_for_idleness(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 2, .threads = 1, .foreign_threads = 40};
    run(&machine, A_SECOND);
    for (unsigned count = 0; count < A_SECOND; count++) {
        struct lull_budget_sample sample = run_sample(&machine);
        sample.application_ns = 0;
        sample.waiting_ns = 0;
        sample.stalled = true;
        machine.budget = lull_budget_decide(machine.budget, &sample);
        assert_true(machine.budget.throttled);
    }
}

static void blocked_workers_leave_their_cpus_to_others_and_take_none(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 2, .limit = 8, .threads = 1, .blocked = 3};
    run(&machine, 3);
    struct usage usage = run(&machine, A_SECOND);
    CHECK_BETWEEN(usage.workers, 0.99, 1.01);
    CHECK_BETWEEN(usage.application, 0.99, 1.01);
    machine.threads = 2;
    run(&machine, A_SECOND);
    check_share(&machine, 25);
}

static void without_figures_for_waiting_the_application_is_still_protected(void **state)
{
    (void)state;
    struct machine machine = {.cpus = 2, .threads = 1, .hides_waiting = true};
    run(&machine, A_SECOND);
    CHECK_BETWEEN(run(&machine, A_SECOND).application, 0.95, 1.01);
    machine.threads = 4;
    run(&machine, A_SECOND);
    CHECK_BETWEEN(percent(run(&machine, A_SECOND)), 19, 26);
}

static void any_samples_give_a_decision_in_range(void **state)
{
    (void)state;
    uint64_t random = test_seed(1);
    struct lull_budget budget = {0};
    for (unsigned count = 0; count < 200000; count++) {
        struct lull_budget_sample sample = {
            .elapsed_ns = 1 + (test_random(&random) >> (8 + test_below(&random, 56))),
            .application_ns = test_random(&random) >> test_below(&random, 64),
            .waiting_ns = test_random(&random) >> test_below(&random, 64),
            .worker_ns = test_random(&random) >> (20 + test_below(&random, 44)),
            .stalled = test_below(&random, 4) == 0,
            .cpus = (double)(1 + test_below(&random, 8192000)) / 1000,
            .limit = 1 + (unsigned)test_below(&random, 4096),
            .blocked = (unsigned)test_below(&random, 4),
            .share_percent = 1 + (unsigned)test_below(&random, 100)};
        budget = lull_budget_decide(budget, &sample);
        unsigned maximum = sample.limit + sample.blocked;
        assert_true(budget.allowed <= maximum);
        assert_true(sample.share_percent < 100 || budget.allowed == maximum);
    }
    /* The random samples do not affect the workers for long. */
    struct machine machine = {.cpus = 2, .budget = budget};
    run(&machine, 3 * A_SECOND);
    assert_int_equal(machine.budget.allowed, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(while_the_application_waits_workers_get_their_share),
        cmocka_unit_test(waiting_that_workers_do_not_cause_counts_too),
        cmocka_unit_test(free_cpus_are_used_and_the_application_keeps_its_own),
        cmocka_unit_test(an_idle_application_leaves_every_worker_free),
        cmocka_unit_test(a_thread_that_wakes_now_and_then_causes_no_throttling),
        cmocka_unit_test(the_first_second_of_a_change_keeps_the_share),
        cmocka_unit_test(cpus_that_come_free_are_soon_used),
        cmocka_unit_test(a_passing_disturbance_costs_little),
        cmocka_unit_test(a_task_that_overruns_is_charged_afterwards),
        cmocka_unit_test(unused_credit_does_not_pile_up),
        cmocka_unit_test(a_wait_that_has_not_ended_is_not_taken_for_idleness),
        cmocka_unit_test(blocked_workers_leave_their_cpus_to_others_and_take_none),
        cmocka_unit_test(without_figures_for_waiting_the_application_is_still_protected),
        cmocka_unit_test(any_samples_give_a_decision_in_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
