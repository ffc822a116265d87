/* Waits for tasks that time out, and long chains of tasks that wait for each other. */
#include "fixture.h"
#include "pool/task.h"

#include <alloca.h>
#include <string.h>

/* ThreadSanitizer keeps about a megabyte of thread-local data on each thread's stack. */
#define SMALL_STACK_BYTES ((size_t)(TEST_UNDER_TSAN ? 2048 : 256) * 1024)

static lull_pool *pool;
static atomic_bool refuses_threads;

TEST_WRAP(int, pthread_create,
          (pthread_t * thread, const pthread_attr_t *attributes, void *(*run)(void *), void *arg))
{
    return atomic_load(&refuses_threads) ? EAGAIN
                                         : TEST_REAL(pthread_create)(thread, attributes, run, arg);
}

#define CREATE(...) (pool = CREATE_POOL(.share_percent = 100, __VA_ARGS__))

static void finish(void)
{
    assert_int_equal(lull_pool_drain(pool, LULL_FOREVER), 0);
    assert_int_equal(lull_pool_counter_read(pool, LULL_POOL_COMPLETED),
                     lull_pool_counter_read(pool, LULL_POOL_SUBMITTED));
    assert_int_equal(lull_pool_destroy(pool), 0);
}

/* Submits tasks that block, and gives each a wait that times out. */
static void ask_impatiently(lull_task *unused, void *latch)
{
    (void)unused;
    for (unsigned index = 0; index < 80; index++) {
        lull_task *task = SUBMIT_WITH_HANDLE(pool, .run = run_latch, .arg = latch);
        CHECK(lull_task_wait(task, lull_now() + 2 * TEST_MS) == -ETIMEDOUT);
        lull_task_release(task);
    }
}

static void timeouts_start_one_task_beyond_the_limit_at_most(void **state)
{
    (void)state;
    struct latch latch = {0};
    CREATE(.max_workers = 2);
    occupy(pool, &latch, 2);
    ask_impatiently(NULL, &latch);
    assert_in_range(latch.arrived, 2, 3);
    assert_in_range(lull_pool_counter_read(pool, LULL_POOL_WORKERS), 2, 3);
    atomic_store(&latch.open, 1);
    finish();
}

static void a_tasks_own_timeouts_keep_to_the_limit_too(void **state)
{
    (void)state;
    struct latch latch = {0};
    CREATE(.max_workers = 2, .flags = LULL_POOL_WORKERS_ONLY);
    lull_task *asker = SUBMIT_WITH_HANDLE(pool, .run = ask_impatiently, .arg = &latch);
    assert_int_equal(lull_task_wait(asker, LULL_FOREVER), 0);
    lull_task_release(asker);
    assert_in_range(latch.arrived, 0, 3);
    atomic_store(&latch.open, 1);
    finish();
}

static void a_thread_that_keeps_asking_gets_each_result(void **state)
{
    (void)state;
    struct latch latch = {0};
    CREATE(.max_workers = 1);
    occupy(pool, &latch, 1);
    for (unsigned round = 0; round < 3; round++) {
        struct latch own = {0};
        lull_task *task = SUBMIT_WITH_HANDLE(pool, .run = run_latch, .arg = &own);
        while (lull_task_wait(task, lull_now() + 10 * TEST_MS) == -ETIMEDOUT) {
            atomic_store(&own.open, atomic_load(&own.arrived));
        }
        lull_task_release(task);
    }
    atomic_store(&latch.open, 1);
    finish();
}

static struct chain {
    unsigned length;
    uint64_t deadline;
    atomic_uint started;
    atomic_uint refusals;
    const char *reason; /* a word of the message that a refusal must have */
} chain;

static void run_link(lull_task *task, void *arg)
{
    (void)task;
    /* The size is not constant, because AddressSanitizer may move such a frame off the stack. */
    volatile char *frame = alloca(SMALL_STACK_BYTES / 128 + chain.length % 2);
    frame[0] = 1;
    if (atomic_fetch_add(&chain.started, 1) + 1 < chain.length) {
        lull_task *child = SUBMIT_WITH_HANDLE(pool, .run = run_link, .arg = arg);
        int result = lull_task_wait(child, chain.deadline);
        CHECK(result == 0 || (result == -EAGAIN && chain.reason != NULL &&
                              strstr(lull_last_error(), chain.reason) != NULL));
        atomic_fetch_add(&chain.refusals, result != 0);
        lull_task_release(child);
    }
    CHECK(frame[0] == 1);
}

/* Returns how many waits were refused. The rest of the chain must run all the same. */
static unsigned run_chain(unsigned length, uint64_t deadline, const char *reason)
{
    chain = (struct chain){.length = length, .deadline = deadline, .reason = reason};
    SUBMIT(pool, .run = run_link);
    finish();
    assert_int_equal(chain.started, length);
    return chain.refusals;
}

static void a_chain_of_timed_waits_finishes(void **state)
{
    (void)state;
    CREATE(.max_workers = 1, .stack_size = SMALL_STACK_BYTES);
    assert_int_equal(run_chain(100, DISTANT, NULL), 0);
}

static void a_chain_finishes_during_a_cooldown(void **state)
{
    (void)state;
    CREATE(.max_workers = 1, .worker_weight = 1000, .stack_size = SMALL_STACK_BYTES);
    hold_cooldown(pool);
    assert_int_equal(run_chain(100, DISTANT, NULL), 0);
}

static void a_chain_deeper_than_the_stack_finishes(void **state)
{
    (void)state;
    CREATE(.max_workers = 1, .stack_size = SMALL_STACK_BYTES);
    assert_int_equal(run_chain(1000, LULL_FOREVER, NULL), 0);
}

static void *start_chain_on_this_thread(void *unused)
{
    lull_task *task = SUBMIT_WITH_HANDLE(pool, .run = run_link);
    CHECK(lull_task_wait(task, LULL_FOREVER) == 0);
    lull_task_release(task);
    return unused;
}

static void a_chain_moves_from_an_applications_thread_to_a_worker(void **state)
{
    (void)state;
    struct latch latch = {0};
    CREATE(.max_workers = 1);
    occupy(pool, &latch, 1);
    chain = (struct chain){.length = 300, .deadline = LULL_FOREVER};
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, SMALL_STACK_BYTES);
    assert_int_equal(pthread_create(&thread, &attributes, start_chain_on_this_thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    test_thread_join(thread);
    assert_int_equal(chain.started, 300);
    atomic_store(&latch.open, 1);
    finish();
}

static void a_chain_that_needs_too_many_workers_gets_an_error(void **state)
{
    (void)state;
    CREATE(.max_workers = 1, .stack_size = SMALL_STACK_BYTES);
    /* Count most replacements as taken, so that the test need not start a thousand threads. */
    lull_pool_lock(pool);
    pool->waiting = LULL_REPLACEMENT_WORKERS - 9;
    lull_pool_unlock(pool);
    assert_true(run_chain(15, DISTANT, "already waiting") >= 1);
}

static void a_deep_chain_gets_an_error_if_the_system_refuses_threads(void **state)
{
    (void)state;
    CREATE(.max_workers = 1, .stack_size = SMALL_STACK_BYTES, .idle_ns = LULL_FOREVER);
    atomic_uint count = 0;
    SUBMIT(pool, .run = run_count, .arg = &count);
    test_await(&count, 1);
    atomic_store(&refuses_threads, true);
    assert_true(run_chain(70, LULL_FOREVER, "refuses") >= 1);
    atomic_store(&refuses_threads, false);
}

static lull_pool *other_pool;

/* `arg` points to the pool that runs this link. Its child goes to the other one. */
static void run_link_across_pools(lull_task *task, void *arg)
{
    (void)task;
    if (atomic_fetch_add(&chain.started, 1) + 1 < chain.length) {
        lull_pool **next = arg == &pool ? &other_pool : &pool;
        lull_task *child = SUBMIT_WITH_HANDLE(*next, .run = run_link_across_pools, .arg = next);
        int result = lull_task_wait(child, chain.deadline);
        CHECK(result == 0 || (result == -EAGAIN && strstr(lull_last_error(), "waiting") != NULL));
        atomic_fetch_add(&chain.refusals, result != 0);
        lull_task_release(child);
    }
}

static void create_two_pools(void)
{
    other_pool = CREATE(.max_workers = 1, .stack_size = SMALL_STACK_BYTES);
    CREATE(.max_workers = 1, .stack_size = SMALL_STACK_BYTES);
}

static unsigned run_chain_across_pools(unsigned length, uint64_t deadline)
{
    chain = (struct chain){.length = length, .deadline = deadline};
    SUBMIT(pool, .run = run_link_across_pools, .arg = &pool);
    test_await(&chain.started, length);
    assert_int_equal(lull_pool_drain(other_pool, LULL_FOREVER), 0);
    finish();
    assert_int_equal(lull_pool_destroy(other_pool), 0);
    return chain.refusals;
}

static void a_chain_across_two_pools_finishes(void **state)
{
    (void)state;
    create_two_pools();
    assert_int_equal(run_chain_across_pools(2 * LULL_EXTRA_WORKERS + 12, LULL_FOREVER), 0);
}

static void a_chain_across_two_pools_that_needs_too_many_workers_gets_an_error(void **state)
{
    (void)state;
    create_two_pools();
    lull_pool_lock(pool);
    pool->waiting = LULL_REPLACEMENT_WORKERS - 3;
    lull_pool_unlock(pool);
    assert_true(run_chain_across_pools(20, DISTANT) >= 1);
}

static void wait_for_new_task(lull_task *task, void *count)
{
    (void)task;
    lull_task *child = SUBMIT_WITH_HANDLE(pool, .run = run_count, .arg = count);
    CHECK(lull_task_wait(child, DISTANT) == 0);
    lull_task_release(child);
}

static void drain_other_pool(lull_task *task, void *count)
{
    (void)task;
    SUBMIT(other_pool, .run = wait_for_new_task, .arg = count);
    CHECK(lull_pool_drain(other_pool, LULL_FOREVER) == 0);
}

static void a_worker_that_drains_another_pool_is_replaced(void **state)
{
    (void)state;
    create_two_pools();
    hold_cooldown(pool);
    atomic_uint count = 0;
    SUBMIT(pool, .run = drain_other_pool, .arg = &count);
    finish();
    assert_int_equal(count, 1);
    assert_int_equal(lull_pool_destroy(other_pool), 0);
}

static atomic_uint timeouts;

/* The links alternate between the pools, and the last one waits at the latch. */
static void run_polling_link(lull_task *task, void *latch)
{
    unsigned started = atomic_fetch_add(&chain.started, 1) + 1;
    if (started == chain.length) {
        run_latch(task, latch);
        return;
    }
    lull_pool *next = started % 2 == 0 ? pool : other_pool;
    poll_until_ended(SUBMIT_WITH_HANDLE(next, .run = run_polling_link, .arg = latch), &timeouts);
}

static void a_chain_that_polls_times_out_at_a_limited_rate(void **state)
{
    (void)state;
    struct latch latch = {0};
    create_two_pools();
    hold_cooldown(pool);
    hold_cooldown(other_pool);
    chain = (struct chain){.length = 60};
    SUBMIT(pool, .run = run_polling_link, .arg = &latch);
    test_await(&latch.arrived, 1);
    /* Each pool allows one in 200 us, and more at moments when hardly any worker is in its wait. */
    check_timeout_rate(&timeouts, chain.length, 50 * TEST_US);
    atomic_store(&latch.open, 1);
    finish();
    assert_int_equal(lull_pool_destroy(other_pool), 0);
}

enum {
    TREE_DEPTH = 11
};

static atomic_uint leaves;
static unsigned depths[TREE_DEPTH + 1];

/* `arg` points to the task's depth in `depths`. */
static void fork_and_join(lull_task *task, void *arg)
{
    (void)task;
    unsigned *depth = arg;
    if (*depth == TREE_DEPTH) {
        atomic_fetch_add(&leaves, 1);
        return;
    }
    lull_task *children[2];
    for (unsigned index = 0; index < 2; index++) {
        children[index] = SUBMIT_WITH_HANDLE(pool, .run = fork_and_join, .arg = depth + 1);
    }
    /* Make the second child look old, as it would in a tree that takes longer. */
    lull_task_lock(children[1]);
    children[1]->entry.queued_at -= LULL_QUEUE_AGING_NS;
    lull_pool_unlock(pool);
    for (unsigned index = 0; index < 2; index++) {
        CHECK(lull_task_wait(children[index], DISTANT) == 0);
        lull_task_release(children[index]);
    }
}

static void fork_and_join_with_deadlines_needs_few_workers(void **state)
{
    (void)state;
    CREATE(.max_workers = 1, .stack_size = SMALL_STACK_BYTES, .idle_ns = LULL_FOREVER);
    for (unsigned depth = 0; depth <= TREE_DEPTH; depth++) {
        depths[depth] = depth;
    }
    lull_task *root = SUBMIT_WITH_HANDLE(pool, .run = fork_and_join, .arg = depths);
    assert_int_equal(lull_task_wait(root, DISTANT), 0);
    lull_task_release(root);
    assert_int_equal(leaves, 1U << TREE_DEPTH);
    /* Two paths from the root are in progress at most, and workers may be between tasks. */
    assert_in_range(lull_pool_counter_read(pool, LULL_POOL_WORKERS), 1, 4 * TREE_DEPTH);
    finish();
}

static jmp_buf outside;

static void jump_out(lull_task *task, void *arg)
{
    (void)task;
    (void)arg;
    longjmp(outside, 1);
}

static void *leave_a_task(void *task)
{
    if (setjmp(outside) == 0) {
        lull_task_wait(task, LULL_FOREVER);
        test_die(__FILE__, __LINE__, "the task returned");
    }
    lull_pool *other = create_pool((lull_pool_options){.size = sizeof(lull_pool_options)});
    atomic_uint count = 0;
    lull_task *unrelated = SUBMIT_WITH_HANDLE(other, .run = run_count, .arg = &count);
    CHECK(lull_task_wait(unrelated, LULL_FOREVER) == 0 && count == 1);
    lull_task_release(unrelated);
    CHECK(lull_pool_drain(other, LULL_FOREVER) == 0 && lull_pool_destroy(other) == 0);
    CHECK_ERROR(lull_task_wait(task, LULL_FOREVER), -EDEADLK, "longjmp");
    CHECK_ERROR(lull_pool_destroy(pool), -EDEADLK, "longjmp");
    return NULL;
}

/* This pool can never be destroyed, so the test comes last. */
static void a_longjmp_out_of_a_task_spoils_only_its_own_pool(void **state)
{
    (void)state;
    static struct latch latch;
    static lull_task *task;
    CREATE(.max_workers = 1);
    occupy(pool, &latch, 1);
    task = SUBMIT_WITH_HANDLE(pool, .run = jump_out);
    test_thread_join(test_thread_start(leave_a_task, task));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(timeouts_start_one_task_beyond_the_limit_at_most),
        cmocka_unit_test(a_tasks_own_timeouts_keep_to_the_limit_too),
        cmocka_unit_test(a_thread_that_keeps_asking_gets_each_result),
        cmocka_unit_test(a_chain_of_timed_waits_finishes),
        cmocka_unit_test(a_chain_finishes_during_a_cooldown),
        cmocka_unit_test(a_chain_deeper_than_the_stack_finishes),
        cmocka_unit_test(a_chain_moves_from_an_applications_thread_to_a_worker),
        cmocka_unit_test(a_chain_that_needs_too_many_workers_gets_an_error),
        cmocka_unit_test(a_deep_chain_gets_an_error_if_the_system_refuses_threads),
        cmocka_unit_test(a_chain_across_two_pools_finishes),
        cmocka_unit_test(a_chain_across_two_pools_that_needs_too_many_workers_gets_an_error),
        cmocka_unit_test(a_worker_that_drains_another_pool_is_replaced),
        cmocka_unit_test(a_chain_that_polls_times_out_at_a_limited_rate),
        cmocka_unit_test(fork_and_join_with_deadlines_needs_few_workers),
        cmocka_unit_test(a_longjmp_out_of_a_task_spoils_only_its_own_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
