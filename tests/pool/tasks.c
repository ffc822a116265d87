/* Ordering, cancelling and waiting for tasks, with throttling turned off. */
#include "fixture.h"

#include <limits.h>
#include <string.h>

#define UNTHROTTLED .share_percent = 100

struct shared {
    lull_pool *pool;
    struct latch latch;
    char order[16];
    unsigned length;
    atomic_uint ran;
    atomic_uint cancelled;
    pthread_t thread;
    lull_task *handle;
};

static struct shared shared;

/* Creates a pool whose only worker is occupied, so that submitted tasks stay queued. */
static lull_pool *create_occupied_pool(size_t capacity, unsigned flags)
{
    memset(&shared, 0, sizeof shared);
    shared.pool =
        CREATE_POOL(UNTHROTTLED, .max_workers = 1, .queue_capacity = capacity, .flags = flags);
    occupy(shared.pool, &shared.latch, 1);
    return shared.pool;
}

static void finish(void)
{
    atomic_store(&shared.latch.open, 1);
    assert_int_equal(lull_pool_drain(shared.pool, LULL_FOREVER), 0);
    assert_int_equal(lull_pool_destroy(shared.pool), 0);
}

static char letters[] = "abcdefgh";

static void record(lull_task *task, void *letter)
{
    (void)task;
    shared.order[shared.length++] = *(char *)letter;
    shared.thread = pthread_self();
    atomic_fetch_add(&shared.ran, 1);
}

static void record_cancelled(lull_task *task, void *arg)
{
    (void)arg;
    CHECK(lull_task_checkpoint(task) == -ECANCELED);
    atomic_fetch_add(&shared.cancelled, 1);
}

#define RECORD(letter) .run = record, .cancelled = record_cancelled, .arg = &letters[(letter) - 'a']

/* Fewer than eight tasks bypass the oldest, so aging does not affect the order. */
static void higher_priorities_run_first_and_equal_ones_in_order(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    SUBMIT(pool, RECORD('a'), .priority = INT_MIN);
    lull_task *lowered = SUBMIT_WITH_HANDLE(pool, RECORD('b'), .priority = 9);
    SUBMIT(pool, RECORD('c'));
    SUBMIT(pool, RECORD('d'), .priority = INT_MAX);
    lull_task *raised = SUBMIT_WITH_HANDLE(pool, RECORD('e'));
    SUBMIT(pool, RECORD('f'));
    assert_int_equal(lull_task_set_priority(lowered, 0), 0);
    assert_int_equal(lull_task_set_priority(raised, 5), 0);
    /* This task is still in the submit queue when the worker chooses. */
    SUBMIT(pool, RECORD('g'), .priority = 6);
    atomic_store(&shared.latch.open, 1);
    test_await(&shared.ran, 7);
    finish();
    assert_string_equal(shared.order, "dgebcfa");
    CHECK_ERROR(lull_task_set_priority(raised, 1), -EALREADY, "already");
    lull_task_release(lowered);
    lull_task_release(raised);
}

static void resubmit_until_recorded(lull_task *task, void *arg)
{
    (void)task;
    if (atomic_load(&shared.ran) == 0) {
        SUBMIT(shared.pool, .run = resubmit_until_recorded, .arg = arg, .priority = INT_MAX);
    }
}

static void a_low_priority_does_not_starve(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    SUBMIT(pool, RECORD('a'), .priority = INT_MIN);
    SUBMIT(pool, .run = resubmit_until_recorded, .priority = INT_MAX);
    finish();
    assert_string_equal(shared.order, "a");
}

static void a_full_queue_refuses_and_never_calls_back(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(2, 0);
    lull_task *first = SUBMIT_WITH_HANDLE(pool, RECORD('a'), .weight = UINT_MAX);
    assert_int_equal(lull_pool_wait_for_room(pool, 0), 0);
    SUBMIT(pool, RECORD('b'), .weight = 5);
    lull_task *refused = NULL;
    CHECK_ERROR(lull_pool_submit(pool, TASK(RECORD('c')), &refused), -EAGAIN, "full");
    assert_null(refused);
    CHECK_ERROR(lull_pool_wait_for_room(pool, lull_now() + TEST_MS), -ETIMEDOUT, "deadline");
    assert_int_equal(lull_pool_counter_read(pool, LULL_POOL_QUEUED), 2);
    assert_int_equal(lull_pool_counter_read(pool, LULL_POOL_QUEUED_WEIGHT), UINT_MAX + UINT64_C(5));
    assert_int_equal(lull_pool_counter_read(pool, LULL_POOL_RUNNING), 1);
    assert_int_equal(lull_pool_counter_read(pool, LULL_POOL_REFUSED), 1);

    assert_int_equal(lull_task_cancel(first), 0);
    lull_task_release(first);
    SUBMIT(pool, RECORD('d'));
    atomic_store(&shared.latch.open, 1);
    assert_int_equal(lull_pool_wait_for_room(pool, LULL_FOREVER), 0);
    SUBMIT(pool, RECORD('e'));
    finish();
    assert_string_equal(shared.order, "bde");
    assert_int_equal(shared.cancelled, 1);
}

static void cancelling_reports_the_tasks_state(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    lull_task *queued = SUBMIT_WITH_HANDLE(pool, RECORD('a'));
    assert_int_equal(lull_task_cancel(queued), 0);
    assert_int_equal(shared.cancelled, 1);
    CHECK_ERROR(lull_task_cancel(queued), -EALREADY, "already");
    CHECK_ERROR(lull_task_wait(queued, LULL_FOREVER), -ECANCELED, "cancelled");

    struct busy_task busy = {0};
    lull_task *running =
        SUBMIT_WITH_HANDLE(pool, .run = run_busy, .arg = &busy, .cancelled = record_cancelled);
    atomic_store(&shared.latch.open, 1);
    await_rounds(&busy);
    CHECK_ERROR(lull_task_cancel(running), -EINPROGRESS, "running");
    assert_int_equal(lull_task_wait(running, LULL_FOREVER), 0);
    CHECK_ERROR(lull_task_cancel(running), -EALREADY, "already");
    lull_task_release(queued);
    lull_task_release(running);
    finish();
    assert_true(shared.ran == 0 && shared.cancelled == 1);
}

static void a_queued_task_that_is_waited_for_runs_at_once(void **state)
{
    (void)state;
    for (unsigned round = 0; round < 3; round++) {
        lull_pool *pool = create_occupied_pool(0, round == 2 ? LULL_POOL_WORKERS_ONLY : 0);
        SUBMIT(pool, RECORD('a'), .priority = INT_MAX);
        lull_task *task = SUBMIT_WITH_HANDLE(pool, RECORD('b'), .priority = INT_MIN);
        CHECK_ERROR(lull_task_wait(task, 0), -ETIMEDOUT, "deadline");
        assert_int_equal(lull_task_wait(task, round == 1 ? DISTANT : LULL_FOREVER), 0);
        assert_string_equal(shared.order, "b");
        assert_int_equal(pthread_equal(shared.thread, pthread_self()) != 0, round == 0);
        lull_task_release(task);
        finish();
    }
}

static void waits_time_out_and_leave_everything_usable(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    lull_task *task = SUBMIT_WITH_HANDLE(pool, .run = run_latch, .arg = &shared.latch);
    CHECK_ERROR(lull_task_wait(task, lull_now() + TEST_MS), -ETIMEDOUT, "deadline");
    CHECK_ERROR(lull_pool_drain(pool, 0), -ETIMEDOUT, "deadline");
    CHECK_ERROR(lull_pool_drain(pool, lull_now() + TEST_MS), -ETIMEDOUT, "deadline");
    finish();
    assert_int_equal(lull_task_wait(task, 0), 0);
    lull_task_release(task);
}

static pthread_mutex_t shared_lock = PTHREAD_MUTEX_INITIALIZER;

static void need_the_lock(lull_task *task, void *arg)
{
    (void)task;
    (void)arg;
    atomic_fetch_add(&shared.ran, 1);
    test_await(&shared.ran, 2);
    pthread_mutex_lock(&shared_lock);
    pthread_mutex_unlock(&shared_lock);
}

static void hold_the_lock_across_a_checkpoint(lull_task *task, void *arg)
{
    (void)arg;
    pthread_mutex_lock(&shared_lock);
    atomic_fetch_add(&shared.ran, 1);
    run_latch(task, &shared.latch);
    lull_task_checkpoint(task);
    pthread_mutex_unlock(&shared_lock);
}

static void an_extra_worker_goes_on_while_the_others_sleep(void **state)
{
    (void)state;
    memset(&shared, 0, sizeof shared);
    shared.pool = CREATE_POOL(UNTHROTTLED, .max_workers = 1);
    SUBMIT(shared.pool, .run = need_the_lock);
    test_await(&shared.ran, 1);
    lull_task *task = SUBMIT_WITH_HANDLE(shared.pool, .run = hold_the_lock_across_a_checkpoint);
    start_and_give_up(task, &shared.latch);
    lull_task_release(task);
    finish();
}

static void a_task_leaves_the_head_of_the_queue_when_its_waiter_gives_up(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    SUBMIT(pool, RECORD('a'), .priority = 1);
    lull_task *task = SUBMIT_WITH_HANDLE(pool, RECORD('b'));
    CHECK_ERROR(lull_task_wait(task, lull_now()), -ETIMEDOUT, "deadline");
    lull_task_release(task);
    finish();
    assert_string_equal(shared.order, "ab");
}

struct sum {
    unsigned depth;
    unsigned leaves;
};

static void fork_and_join(lull_task *task, void *arg)
{
    struct sum *sum = arg;
    lull_task_checkpoint(task);
    sum->leaves = sum->depth == 0;
    struct sum halves[2] = {{sum->depth - 1, 0}, {sum->depth - 1, 0}};
    lull_task *children[2];
    for (unsigned index = 0; index < 2 && sum->depth != 0; index++) {
        children[index] =
            SUBMIT_WITH_HANDLE(shared.pool, .run = fork_and_join, .arg = &halves[index]);
    }
    for (unsigned index = 0; index < 2 && sum->depth != 0; index++) {
        CHECK(lull_task_wait(children[index], LULL_FOREVER) == 0);
        lull_task_release(children[index]);
        sum->leaves += halves[index].leaves;
    }
}

static void tasks_submit_and_wait_for_tasks(void **state)
{
    (void)state;
    for (unsigned workers = 1; workers <= 4; workers += 3) {
        shared.pool = CREATE_POOL(.max_workers = workers, .flags = LULL_POOL_WORKERS_ONLY);
        struct sum sum = {.depth = 10};
        SUBMIT(shared.pool, .run = fork_and_join, .arg = &sum);
        finish();
        assert_int_equal(sum.leaves, 1024);
    }
}

static void outlast_the_pool(lull_task *task, void *arg)
{
    run_busy(task, arg);
    CHECK(lull_pool_submit(shared.pool, TASK(RECORD('h')), NULL) == -ESHUTDOWN);
}

static void *wait_for_handle(void *arg)
{
    CHECK(lull_task_wait(shared.handle, LULL_FOREVER) == 0);
    lull_task_release(shared.handle);
    return arg;
}

static void destroying_cancels_the_queue_and_waits_for_what_runs(void **state)
{
    (void)state;
    memset(&shared, 0, sizeof shared);
    shared.pool = CREATE_POOL(UNTHROTTLED, .max_workers = 1);
    struct busy_task busy_tasks[2] = {0};
    SUBMIT(shared.pool, .run = outlast_the_pool, .arg = &busy_tasks[0]);
    shared.handle = SUBMIT_WITH_HANDLE(shared.pool, .run = outlast_the_pool, .arg = &busy_tasks[1]);
    await_rounds(&busy_tasks[0]);
    pthread_t runner = test_thread_start(wait_for_handle, NULL);
    await_rounds(&busy_tasks[1]);
    SUBMIT(shared.pool, RECORD('a'));
    lull_task *handle = SUBMIT_WITH_HANDLE(shared.pool, RECORD('b'));
    assert_int_equal(lull_pool_destroy(shared.pool), 0);
    assert_true(shared.ran == 0 && shared.cancelled == 2);
    assert_int_equal(lull_task_wait(handle, LULL_FOREVER), -ECANCELED);
    assert_int_equal(lull_task_cancel(handle), -EALREADY);
    lull_task_release(handle);
    test_thread_join(runner);
}

static void wait_for_next(lull_task *task, void *arg)
{
    CHECK(lull_task_wait(shared.handle, LULL_FOREVER) == -ECANCELED);
    atomic_store(&shared.latch.open, 1);
    record_cancelled(task, arg);
}

static void a_cancelled_callback_may_wait_for_the_next_task(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    SUBMIT(pool, .run = record, .cancelled = wait_for_next);
    shared.handle = SUBMIT_WITH_HANDLE(pool, RECORD('b'));
    assert_int_equal(lull_pool_destroy(pool), 0);
    assert_true(shared.ran == 0 && shared.cancelled == 2);
    lull_task_release(shared.handle);
}

static void use_inherited_pool(void *arg)
{
    (void)arg;
    CHECK(lull_pool_submit(shared.pool, TASK(RECORD('b')), NULL) == -ECHILD);
    CHECK(strstr(lull_last_error(), "fork") != NULL);
    CHECK(lull_task_wait(shared.handle, LULL_FOREVER) == -ECHILD);
    CHECK(lull_task_cancel(shared.handle) == -ECHILD);
    CHECK(lull_task_set_priority(shared.handle, 1) == -ECHILD);
    lull_task_release(shared.handle);
    CHECK(lull_pool_drain(shared.pool, LULL_FOREVER) == -ECHILD);
    CHECK(lull_pool_destroy(shared.pool) == -ECHILD);
}

static void the_child_of_a_fork_is_refused_and_does_not_hang(void **state)
{
    (void)state;
    shared.handle = SUBMIT_WITH_HANDLE(create_occupied_pool(0, 0), RECORD('a'));
    test_in_child(use_inherited_pool, NULL);
    lull_task_release(shared.handle);
    finish();
    assert_string_equal(shared.order, "a");
}

static void try_to_deadlock(lull_task *task, void *arg)
{
    CHECK(lull_task_wait(task, LULL_FOREVER) == -EDEADLK);
    CHECK(lull_pool_drain(shared.pool, LULL_FOREVER) == -EDEADLK);
    CHECK(lull_pool_drain(shared.pool, 0) == -ETIMEDOUT);
    CHECK(lull_pool_wait_for_room(shared.pool, DISTANT) == 0);
    CHECK(lull_pool_destroy(shared.pool) == -EDEADLK);
    run_count(task, arg);
}

static int poll_and_wait(lull_source *source, void *arg)
{
    (void)source;
    (void)arg;
    shared.handle = SUBMIT_WITH_HANDLE(shared.pool, .run = try_to_deadlock, .arg = &shared.ran);
    CHECK(lull_task_wait(shared.handle, LULL_FOREVER) == -EDEADLK);
    CHECK(lull_task_wait(shared.handle, 0) == -ETIMEDOUT);
    CHECK(lull_pool_drain(shared.pool, DISTANT) == -EDEADLK);
    CHECK(lull_pool_destroy(shared.pool) == -EDEADLK);
    return 1;
}

static void waits_that_could_never_end_are_refused(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    lull_engine *engine = NULL;
    lull_source *source = NULL;
    lull_source_options options = {.size = sizeof options, .poll = poll_and_wait};
    assert_int_equal(lull_engine_create(NULL, &engine), 0);
    assert_int_equal(lull_source_add(engine, &options, &source), 0);
    assert_int_equal(lull_progress(engine), 1);
    lull_engine_destroy(engine);
    assert_int_equal(lull_task_wait(shared.handle, LULL_FOREVER), 0);
    lull_task_release(shared.handle);

    lull_task *task =
        SUBMIT_WITH_HANDLE(pool, .run = record, .cancelled = try_to_deadlock, .arg = &shared.ran);
    assert_int_equal(lull_task_cancel(task), 0);
    lull_task_release(task);
    SUBMIT(pool, .run = try_to_deadlock, .arg = &shared.ran);
    finish();
    assert_int_equal(shared.ran, 3);
}

static void wait_for_what_is_over(void *pool)
{
    CHECK(lull_task_wait(shared.handle, LULL_FOREVER) == 0);
    CHECK(lull_pool_drain(pool, LULL_FOREVER) == 0);
    CHECK(lull_pool_wait_for_room(pool, LULL_FOREVER) == 0);
    atomic_fetch_add(&shared.ran, 1);
}

static void a_callback_may_wait_for_what_is_over(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    shared.handle = SUBMIT_WITH_HANDLE(pool, RECORD('a'));
    atomic_store(&shared.latch.open, 1);
    assert_int_equal(lull_pool_drain(pool, LULL_FOREVER), 0);
    lull_engine *engine = NULL;
    assert_int_equal(lull_engine_create(NULL, &engine), 0);
    assert_int_equal(lull_engine_post(engine, wait_for_what_is_over, pool), 0);
    lull_engine_destroy(engine);
    assert_int_equal(shared.ran, 2);
    lull_task_release(shared.handle);
    finish();
}

static void options_from_other_releases_work_and_bad_ones_are_named(void **state)
{
    (void)state;
    lull_pool *pool = create_occupied_pool(0, 0);
    CHECK_ERROR(lull_pool_submit(pool, NULL, NULL), -EINVAL, "`run`");
    CHECK_ERROR(lull_pool_submit(pool, &(lull_task_options){.run = record}, NULL), -EINVAL, "size");
    lull_task_options older = {
        .size = offsetof(lull_task_options, kind), RECORD('a'), .priority = -1};
    assert_int_equal(lull_pool_submit(pool, &older, NULL), 0);
    struct {
        lull_task_options options;
        size_t later;
    } newer = {{.size = sizeof newer, RECORD('b')}, 0};
    assert_int_equal(lull_pool_submit(pool, &newer.options, NULL), 0);
    newer.later = 1;
    CHECK_ERROR(lull_pool_submit(pool, &newer.options, NULL), -E2BIG, "lull_task_options");

    assert_string_equal(lull_pool_counter_name(LULL_POOL_THROTTLED_NS), "throttled_ns");
    assert_null(lull_pool_counter_name(LULL_POOL_SAMPLING_NS + 1));
    assert_int_equal(lull_pool_counter_read(pool, LULL_POOL_SAMPLING_NS + 1), 0);
    assert_int_equal(lull_pool_destroy(NULL), 0);
    lull_task_release(NULL);
    finish();
    assert_string_equal(shared.order, "ab");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(higher_priorities_run_first_and_equal_ones_in_order),
        cmocka_unit_test(a_low_priority_does_not_starve),
        cmocka_unit_test(a_full_queue_refuses_and_never_calls_back),
        cmocka_unit_test(cancelling_reports_the_tasks_state),
        cmocka_unit_test(a_queued_task_that_is_waited_for_runs_at_once),
        cmocka_unit_test(waits_time_out_and_leave_everything_usable),
        cmocka_unit_test(an_extra_worker_goes_on_while_the_others_sleep),
        cmocka_unit_test(a_task_leaves_the_head_of_the_queue_when_its_waiter_gives_up),
        cmocka_unit_test(tasks_submit_and_wait_for_tasks),
        cmocka_unit_test(destroying_cancels_the_queue_and_waits_for_what_runs),
        cmocka_unit_test(a_cancelled_callback_may_wait_for_the_next_task),
        cmocka_unit_test(the_child_of_a_fork_is_refused_and_does_not_hang),
        cmocka_unit_test(waits_that_could_never_end_are_refused),
        cmocka_unit_test(a_callback_may_wait_for_what_is_over),
        cmocka_unit_test(options_from_other_releases_work_and_bad_ones_are_named),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
