/* What throttling does to tasks, with the test deciding how many workers may run. */
#include "made_up_budget.h"
#include "pool/pool.h"

static atomic_uint paused; /* workers between their two hooks */

static void on_pause(unsigned worker, void *arg)
{
    (void)worker;
    (void)arg;
    atomic_fetch_add(&paused, 1);
    errno = EIO;
}

static void on_resume(unsigned worker, void *arg)
{
    (void)worker;
    (void)arg;
    atomic_fetch_sub(&paused, 1);
}

static lull_pool *pool;

static void create(unsigned workers)
{
    budget_allow(workers);
    pool = CREATE_POOL(.max_workers = workers, .idle_ns = LULL_FOREVER, .on_pause = on_pause,
                       .on_resume = on_resume);
}

static int destroy(void **state)
{
    (void)state;
    return lull_pool_destroy(pool);
}

static lull_task *start(lull_task_fn run, struct toil *toil)
{
    lull_task *task = SUBMIT_HELD(pool, .run = run, .arg = toil);
    await_rounds(toil);
    return task;
}

static void await_all_paused(void)
{
    while (atomic_load(&paused) != lull_pool_counter_read(pool, LULL_POOL_WORKERS)) {
        test_sleep(TEST_MS);
    }
}

static void check_stands_still(const struct toil *toil)
{
    budget_await_samples(2);
    await_all_paused();
    unsigned rounds = atomic_load(&toil->rounds);
    budget_await_samples(3);
    assert_int_equal(atomic_load(&toil->rounds), rounds);
}

/* They outlive each test, since the pool is destroyed after it. */
static struct toil toils[3];
static struct latch latch;

static int reset(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(toils); index++) {
        toils[index] = (struct toil){0};
    }
    latch = (struct latch){0};
    return 0;
}

static void toil_and_watch_errno(lull_task *task, void *arg)
{
    struct toil *toil = arg;
    for (errno = EPIPE; lull_task_checkpoint(task) == 0; atomic_fetch_add(&toil->rounds, 1)) {
        CHECK(errno == EPIPE);
    }
}

static void tasks_pause_at_checkpoints_and_none_starts(void **state)
{
    (void)state;
    create(2);
    lull_task_release(start(toil_and_watch_errno, &toils[0]));
    assert_false(lull_pool_is_throttled(pool));
    budget_impose(0);
    SUBMIT(pool, .run = run_toil, .arg = &toils[1]);
    await_counter(pool, LULL_POOL_PAUSES, 2);
    check_stands_still(&toils[0]);
    assert_int_equal(toils[1].rounds, 0);
    assert_true(lull_pool_is_throttled(pool));
    await_counter(pool, LULL_POOL_THROTTLED_NS, 1);
    CHECK_ERROR(lull_pool_drain(pool, lull_now() + TEST_MS), -ETIMEDOUT, "deadline");
    budget_impose(2);
    await_rounds(&toils[0]);
    await_rounds(&toils[1]);
    assert_false(lull_pool_is_throttled(pool));
    /* The pool is destroyed with them paused. */
    budget_impose(0);
    await_all_paused();
}

static void endless_tasks_take_turns_with_one_permit(void **state)
{
    (void)state;
    create(3);
    lull_task_release(start(run_toil, &toils[0]));
    budget_impose(1);
    SUBMIT(pool, .run = run_toil, .arg = &toils[1]);
    SUBMIT(pool, .run = run_toil, .arg = &toils[2]);
    for (unsigned turn = 1; turn <= 4; turn++) {
        await_rounds(&toils[turn % 3]);
    }
}

static uint64_t read_turns(void)
{
    uint64_t turns = 0;
    lull_pool_lock(pool);
    for (unsigned number = 0; number < pool->slots_used; number++) {
        turns += pool->workers[number].turns;
    }
    lull_pool_unlock(pool);
    return turns;
}

static void the_higher_priority_gets_most_turns_and_the_lower_some(void **state)
{
    (void)state;
    create(2);
    lull_task_release(start(run_toil, &toils[0]));
    lull_task *high = start(run_toil, &toils[1]);
    assert_int_equal(lull_task_set_priority(high, 1), 0);
    lull_task_release(high);
    budget_impose(0);
    await_all_paused();
    uint64_t turns = read_turns();
    budget_allow(1);
    /* Each may first finish the turn that it was in, and the lower may have one more. */
    while (read_turns() < turns + 2) {
        test_sleep(TEST_MS);
    }
    await_rounds(&toils[0]);
    assert_true(read_turns() >= turns + LULL_QUEUE_TURNS - 1);
}

static void a_task_with_no_checkpoint_keeps_its_permit(void **state)
{
    (void)state;
    create(2);
    occupy(pool, &latch, 1);
    budget_impose(1);
    SUBMIT(pool, .run = run_toil, .arg = &toils[0]);
    /* The sample says that it sleeps, which is the real budget's cue to allow another. */
    test_await(&budget_blocked, 1);
    assert_int_equal(toils[0].rounds, 0);
    atomic_store(&latch.open, 1);
    await_rounds(&toils[0]);
}

static void cancelling_ends_a_pause(void **state)
{
    (void)state;
    create(1);
    lull_task *task = start(run_toil, &toils[0]);
    budget_impose(0);
    await_all_paused();
    assert_int_equal(lull_task_cancel(task), -EINPROGRESS);
    await_counter(pool, LULL_POOL_COMPLETED, 1);
    lull_task_release(task);
}

static void *wait_for(void *task)
{
    CHECK(lull_task_wait(task, DISTANT) == 0);
    return NULL;
}

static void a_task_is_outside_the_budget_while_it_is_waited_for(void **state)
{
    (void)state;
    create(2);
    lull_task *task = start(run_toil, &toils[0]);
    lull_task_release(start(run_toil, &toils[1]));
    budget_impose(0);
    await_all_paused();
    unsigned other_rounds = atomic_load(&toils[1].rounds);
    for (unsigned goal = toils[0].rounds + 10; atomic_load(&toils[0].rounds) < goal;) {
        assert_int_equal(lull_task_wait(task, lull_now() + 5 * TEST_MS), -ETIMEDOUT);
    }
    check_stands_still(&toils[0]);

    pthread_t waiter = test_thread_start(wait_for, task);
    await_rounds(&toils[0]);
    /* Another waiter's leaving changes nothing. */
    assert_int_equal(lull_task_wait(task, lull_now() + TEST_MS), -ETIMEDOUT);
    budget_await_samples(2);
    await_rounds(&toils[0]);
    atomic_store(&toils[0].done, 1);
    test_thread_join(waiter);
    lull_task_release(task);
    assert_int_equal(toils[1].rounds, other_rounds);
}

static void a_queued_task_that_is_waited_for_passes_a_closed_gate(void **state)
{
    (void)state;
    create(2);
    lull_task_release(start(run_toil, &toils[0]));
    budget_impose(0);
    SUBMIT(pool, .run = run_toil, .arg = &toils[1], .priority = 1);
    await_counter(pool, LULL_POOL_PAUSES, 2);
    atomic_uint count = 0;
    for (unsigned round = 0; round < 100; round++) {
        lull_task *task = SUBMIT_HELD(pool, .run = run_count, .arg = &count);
        assert_int_equal(lull_task_wait(task, round % 2 == 0 ? DISTANT : LULL_FOREVER), 0);
        lull_task_release(task);
    }
    assert_true(count == 100 && toils[1].rounds == 0);
}

static void wait_for_child(lull_task *task, void *deadline)
{
    (void)task;
    lull_task *child = SUBMIT_HELD(pool, .run = run_toil, .arg = &toils[0]);
    CHECK(lull_task_wait(child, *(const uint64_t *)deadline) == 0);
    lull_task_release(child);
}

static void a_tasks_own_wait_is_exempt_only_if_the_task_is(void **state)
{
    (void)state;
    static uint64_t deadlines[] = {LULL_FOREVER, DISTANT};
    create(1);
    for (size_t index = 0; index < TEST_COUNT(deadlines); index++) {
        toils[0] = (struct toil){0};
        budget_allow(1);
        lull_task *parent = SUBMIT_HELD(pool, .run = wait_for_child, .arg = &deadlines[index]);
        await_rounds(&toils[0]);
        unsigned pauses = (unsigned)lull_pool_counter_read(pool, LULL_POOL_PAUSES);
        budget_impose(0);
        for (unsigned rounds = 0; rounds != atomic_load(&toils[0].rounds);) {
            rounds = atomic_load(&toils[0].rounds);
            budget_await_samples(3);
        }
        await_counter(pool, LULL_POOL_PAUSES, pauses + 1);
        pthread_t waiter = test_thread_start(wait_for, parent);
        await_rounds(&toils[0]);
        atomic_store(&toils[0].done, 1);
        test_thread_join(waiter);
        lull_task_release(parent);
    }
}

static lull_task *ring[2];

static void wait_in_ring(lull_task *task, void *other)
{
    run_latch(task, &latch);
    /* Once the application's wait has come and gone, one of the two gives up. */
    uint64_t deadline = other == &ring[1] ? lull_now() + 150 * TEST_MS : DISTANT;
    lull_task_wait(*(lull_task **)other, deadline);
}

static void tasks_that_wait_for_each_other_leave_no_exemption_behind(void **state)
{
    (void)state;
    create(2);
    ring[0] = SUBMIT_HELD(pool, .run = wait_in_ring, .arg = &ring[1]);
    ring[1] = SUBMIT_HELD(pool, .run = wait_in_ring, .arg = &ring[0]);
    test_await(&latch.arrived, 2);
    atomic_store(&latch.open, 1);
    lull_task_wait(ring[0], lull_now() + 30 * TEST_MS);
    assert_int_equal(lull_pool_drain(pool, LULL_FOREVER), 0);
    lull_pool_lock(pool);
    unsigned exemptions = pool->workers[0].exemptions | pool->workers[1].exemptions;
    lull_pool_unlock(pool);
    assert_int_equal(exemptions, 0);
    lull_task_release(ring[0]);
    lull_task_release(ring[1]);
}

static void a_checkpoint_on_another_thread_never_pauses(void **state)
{
    (void)state;
    create(1);
    lull_task *task = start(run_toil, &toils[0]);
    budget_impose(0);
    await_all_paused();
    assert_int_equal(lull_task_checkpoint(task), 0);
    lull_task_release(task);
}

#define GATE_TEST(test) cmocka_unit_test_setup_teardown(test, reset, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        GATE_TEST(tasks_pause_at_checkpoints_and_none_starts),
        GATE_TEST(endless_tasks_take_turns_with_one_permit),
        GATE_TEST(the_higher_priority_gets_most_turns_and_the_lower_some),
        GATE_TEST(a_task_with_no_checkpoint_keeps_its_permit),
        GATE_TEST(cancelling_ends_a_pause),
        GATE_TEST(a_task_is_outside_the_budget_while_it_is_waited_for),
        GATE_TEST(a_queued_task_that_is_waited_for_passes_a_closed_gate),
        GATE_TEST(a_tasks_own_wait_is_exempt_only_if_the_task_is),
        GATE_TEST(tasks_that_wait_for_each_other_leave_no_exemption_behind),
        GATE_TEST(a_checkpoint_on_another_thread_never_pauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
