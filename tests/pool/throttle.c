/* What throttling does to tasks, with the test deciding how many workers may run. */
#include "fake_budget.h"
#include "pool/lock.h"

static atomic_uint paused; /* workers between on_pause and on_resume */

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

static lull_task *start(lull_task_fn run, struct busy_task *busy)
{
    lull_task *task = SUBMIT_WITH_HANDLE(pool, .run = run, .arg = busy);
    await_rounds(busy);
    return task;
}

static void await_all_paused(void)
{
    while (atomic_load(&paused) != lull_pool_counter_read(pool, LULL_POOL_WORKERS)) {
        test_sleep(TEST_MS);
    }
}

static void check_is_paused(const struct busy_task *busy)
{
    budget_await_samples(2);
    await_all_paused();
    unsigned rounds = atomic_load(&busy->rounds);
    budget_await_samples(3);
    assert_int_equal(atomic_load(&busy->rounds), rounds);
}

/* These are static because the pool is destroyed only after each test has returned. */
static struct busy_task busy_tasks[3];
static struct latch latch;

static int reset(void **state)
{
    (void)state;
    for (size_t index = 0; index < TEST_COUNT(busy_tasks); index++) {
        busy_tasks[index] = (struct busy_task){0};
    }
    latch = (struct latch){0};
    return 0;
}

static void loop_and_check_errno(lull_task *task, void *arg)
{
    struct busy_task *busy = arg;
    for (errno = EPIPE; lull_task_checkpoint(task) == 0; atomic_fetch_add(&busy->rounds, 1)) {
        CHECK(errno == EPIPE);
    }
}

static void tasks_pause_at_checkpoints_and_none_starts(void **state)
{
    (void)state;
    create(2);
    lull_task_release(start(loop_and_check_errno, &busy_tasks[0]));
    assert_false(lull_pool_is_throttled(pool));
    budget_allow_and_wait(0);
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[1]);
    await_counter(pool, LULL_POOL_PAUSES, 2);
    check_is_paused(&busy_tasks[0]);
    assert_int_equal(busy_tasks[1].rounds, 0);
    /* The throttle also changes between samples, but the pool reports that only at the next one. */
    await_throttled(pool, true);
    await_counter(pool, LULL_POOL_THROTTLED_NS, 1);
    CHECK_ERROR(lull_pool_drain(pool, lull_now() + TEST_MS), -ETIMEDOUT, "deadline");
    budget_allow_and_wait(2);
    await_rounds(&busy_tasks[0]);
    await_rounds(&busy_tasks[1]);
    await_throttled(pool, false);
    /* Leave the workers paused, so that the teardown destroys the pool in that state. */
    budget_allow_and_wait(0);
    await_all_paused();
}

static void endless_tasks_share_one_permit_in_time_slices(void **state)
{
    (void)state;
    create(3);
    lull_task_release(start(run_busy, &busy_tasks[0]));
    budget_allow_and_wait(1);
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[1]);
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[2]);
    for (unsigned step = 1; step <= 4; step++) {
        await_rounds(&busy_tasks[step % 3]);
    }
}

static uint64_t read_slices(void)
{
    uint64_t slices = 0;
    lull_pool_lock(pool);
    for (unsigned number = 0; number < pool->slots_used; number++) {
        slices += pool->workers[number].slices;
    }
    lull_pool_unlock(pool);
    return slices;
}

static void the_higher_priority_gets_most_slices_and_the_lower_some(void **state)
{
    (void)state;
    create(2);
    lull_task_release(start(run_busy, &busy_tasks[0]));
    lull_task *high = start(run_busy, &busy_tasks[1]);
    assert_int_equal(lull_task_set_priority(high, 1), 0);
    lull_task_release(high);
    budget_allow_and_wait(0);
    await_all_paused();
    uint64_t slices = read_slices();
    budget_allow(1);
    /* Each task may first finish its current slice, and the lower priority may get one more. */
    while (read_slices() < slices + 2) {
        test_sleep(TEST_MS);
    }
    await_rounds(&busy_tasks[0]);
    assert_true(read_slices() >= slices + LULL_QUEUE_AGING_PERIOD - 1);
}

static void a_task_with_no_checkpoint_keeps_its_permit(void **state)
{
    (void)state;
    create(2);
    occupy(pool, &latch, 1);
    budget_allow_and_wait(1);
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[0]);
    /* The sample reports the worker as blocked, for which the real budget would allow another. */
    test_await(&budget_blocked, 1);
    assert_int_equal(busy_tasks[0].rounds, 0);
    atomic_store(&latch.open, 1);
    await_rounds(&busy_tasks[0]);
}

static void cancelling_ends_a_pause(void **state)
{
    (void)state;
    create(1);
    lull_task *task = start(run_busy, &busy_tasks[0]);
    budget_allow_and_wait(0);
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

static void a_task_is_exempt_while_it_is_waited_for(void **state)
{
    (void)state;
    create(2);
    lull_task *task = start(run_busy, &busy_tasks[0]);
    lull_task_release(start(run_busy, &busy_tasks[1]));
    budget_allow_and_wait(0);
    await_all_paused();
    unsigned other_rounds = atomic_load(&busy_tasks[1].rounds);
    unsigned target = atomic_load(&busy_tasks[0].rounds) + 10;
    for (uint64_t ns = 5 * TEST_MS; atomic_load(&busy_tasks[0].rounds) < target; ns *= 3) {
        assert_int_equal(lull_task_wait(task, lull_now() + ns), -ETIMEDOUT);
    }
    check_is_paused(&busy_tasks[0]);

    pthread_t waiter = test_thread_start(wait_for, task);
    await_rounds(&busy_tasks[0]);
    /* The task stays exempt when a second waiter comes and goes. */
    assert_int_equal(lull_task_wait(task, lull_now() + TEST_MS), -ETIMEDOUT);
    budget_await_samples(2);
    await_rounds(&busy_tasks[0]);
    atomic_store(&busy_tasks[0].done, 1);
    test_thread_join(waiter);
    lull_task_release(task);
    assert_int_equal(busy_tasks[1].rounds, other_rounds);
}

static void waits_that_time_out_do_not_lift_the_budget(void **state)
{
    (void)state;
    create(2);
    lull_task *tasks[] = {start(run_busy, &busy_tasks[0]), NULL};
    budget_allow_and_wait(0);
    assert_int_equal(lull_task_wait(tasks[0], lull_now() + 20 * TEST_MS), -ETIMEDOUT);
    check_is_paused(&busy_tasks[0]);
    unsigned rounds = atomic_load(&busy_tasks[0].rounds);
    tasks[1] = SUBMIT_WITH_HANDLE(pool, .run = run_busy, .arg = &busy_tasks[1]);
    /* These outlast the shortest cooldown, which must go on while the budget is used up. */
    for (unsigned index = 0; index < 150; index++) {
        assert_int_equal(lull_task_wait(tasks[index % 2], lull_now() + TEST_MS), -ETIMEDOUT);
    }
    assert_int_equal(busy_tasks[0].rounds, rounds);
    assert_int_equal(busy_tasks[1].rounds, 0);
    atomic_store(&busy_tasks[1].done, 1);
    assert_int_equal(lull_task_wait(tasks[1], DISTANT), 0);
    lull_task_release(tasks[0]);
    lull_task_release(tasks[1]);
}

static void a_queued_task_that_is_waited_for_needs_no_permit(void **state)
{
    (void)state;
    create(2);
    lull_task_release(start(run_busy, &busy_tasks[0]));
    budget_allow_and_wait(0);
    SUBMIT(pool, .run = run_busy, .arg = &busy_tasks[1], .priority = 1);
    await_counter(pool, LULL_POOL_PAUSES, 2);
    atomic_uint count = 0;
    for (unsigned round = 0; round < 100; round++) {
        lull_task *task = SUBMIT_WITH_HANDLE(pool, .run = run_count, .arg = &count);
        assert_int_equal(lull_task_wait(task, round % 2 == 0 ? DISTANT : LULL_FOREVER), 0);
        lull_task_release(task);
    }
    assert_true(count == 100 && busy_tasks[1].rounds == 0);
}

static void wait_for_child(lull_task *task, void *deadline)
{
    (void)task;
    lull_task *child = SUBMIT_WITH_HANDLE(pool, .run = run_busy, .arg = &busy_tasks[0]);
    CHECK(lull_task_wait(child, *(const uint64_t *)deadline) == 0);
    lull_task_release(child);
}

static void a_tasks_own_wait_is_exempt_only_if_the_task_is(void **state)
{
    (void)state;
    static uint64_t deadlines[] = {LULL_FOREVER, DISTANT};
    create(1);
    for (size_t index = 0; index < TEST_COUNT(deadlines); index++) {
        busy_tasks[0] = (struct busy_task){0};
        budget_allow(1);
        lull_task *parent =
            SUBMIT_WITH_HANDLE(pool, .run = wait_for_child, .arg = &deadlines[index]);
        await_rounds(&busy_tasks[0]);
        unsigned pauses = (unsigned)lull_pool_counter_read(pool, LULL_POOL_PAUSES);
        budget_allow_and_wait(0);
        for (unsigned rounds = 0; rounds != atomic_load(&busy_tasks[0].rounds);) {
            rounds = atomic_load(&busy_tasks[0].rounds);
            budget_await_samples(3);
        }
        await_counter(pool, LULL_POOL_PAUSES, pauses + 1);
        pthread_t waiter = test_thread_start(wait_for, parent);
        await_rounds(&busy_tasks[0]);
        atomic_store(&busy_tasks[0].done, 1);
        test_thread_join(waiter);
        lull_task_release(parent);
    }
}

static lull_task *cycle[2];

static void wait_in_cycle(lull_task *task, void *other)
{
    run_latch(task, &latch);
    /* One of the two times out, after the application's wait has ended. */
    uint64_t deadline = other == &cycle[1] ? lull_now() + 150 * TEST_MS : DISTANT;
    lull_task_wait(*(lull_task **)other, deadline);
}

static void tasks_that_wait_for_each_other_leave_no_exemption_behind(void **state)
{
    (void)state;
    create(2);
    cycle[0] = SUBMIT_WITH_HANDLE(pool, .run = wait_in_cycle, .arg = &cycle[1]);
    cycle[1] = SUBMIT_WITH_HANDLE(pool, .run = wait_in_cycle, .arg = &cycle[0]);
    test_await(&latch.arrived, 2);
    atomic_store(&latch.open, 1);
    lull_task_wait(cycle[0], lull_now() + 30 * TEST_MS);
    assert_int_equal(lull_pool_drain(pool, LULL_FOREVER), 0);
    lull_pool_lock(pool);
    unsigned exemptions = pool->workers[0].exemptions | pool->workers[1].exemptions;
    lull_pool_unlock(pool);
    assert_int_equal(exemptions, 0);
    lull_task_release(cycle[0]);
    lull_task_release(cycle[1]);
}

static void a_checkpoint_on_another_thread_never_pauses(void **state)
{
    (void)state;
    create(1);
    lull_task *task = start(run_busy, &busy_tasks[0]);
    budget_allow_and_wait(0);
    await_all_paused();
    assert_int_equal(lull_task_checkpoint(task), 0);
    lull_task_release(task);
}

static atomic_uint timeouts;

static void poll_for_child(lull_task *task, void *count)
{
    run_latch(task, &latch);
    poll_until_ended(SUBMIT_WITH_HANDLE(pool, .run = run_count, .arg = count), &timeouts);
}

/* Otherwise the polling alone could use up the budget, and the child would never get a permit. */
static void a_task_polls_rarely_while_the_pool_is_out_of_budget(void **state)
{
    (void)state;
    static atomic_uint count;
    create(1);
    SUBMIT(pool, .run = poll_for_child, .arg = &count);
    test_await(&latch.arrived, 1);
    budget_allow_and_wait(0);
    hold_cooldown(pool);
    atomic_store(&latch.open, 1);
    test_await(&timeouts, 1);
    check_timeout_rate(&timeouts, 1, 5 * TEST_MS);
    assert_int_equal(count, 0);
    budget_allow(1);
    test_await(&count, 1);
}

#define THROTTLE_TEST(test) cmocka_unit_test_setup_teardown(test, reset, destroy)

int main(void)
{
    const struct CMUnitTest tests[] = {
        THROTTLE_TEST(tasks_pause_at_checkpoints_and_none_starts),
        THROTTLE_TEST(endless_tasks_share_one_permit_in_time_slices),
        THROTTLE_TEST(the_higher_priority_gets_most_slices_and_the_lower_some),
        THROTTLE_TEST(a_task_with_no_checkpoint_keeps_its_permit),
        THROTTLE_TEST(cancelling_ends_a_pause),
        THROTTLE_TEST(a_task_is_exempt_while_it_is_waited_for),
        THROTTLE_TEST(waits_that_time_out_do_not_lift_the_budget),
        THROTTLE_TEST(a_task_polls_rarely_while_the_pool_is_out_of_budget),
        THROTTLE_TEST(a_queued_task_that_is_waited_for_needs_no_permit),
        THROTTLE_TEST(a_tasks_own_wait_is_exempt_only_if_the_task_is),
        THROTTLE_TEST(tasks_that_wait_for_each_other_leave_no_exemption_behind),
        THROTTLE_TEST(a_checkpoint_on_another_thread_never_pauses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
