/* A child forked while other threads are inside lull can make new objects, and disturbs none. */
#include "engine/queue.h"
#include "sys/cgroup.h"
#include "wait/quota.h"

#include <errno.h>

enum {
    ROLES = 6
};

/*
 * The parent's objects. After their first round its threads allocate nothing, because a sanitizer's
 * heap does not survive a fork in the middle of an allocation.
 */
static struct queue queue;
static lull_timer *timer;
static lull_barrier *barrier;
static lull_event event;
static atomic_uint fires;
static atomic_uint warm;
static atomic_uint stop;

static void run_role(unsigned role)
{
    uint64_t soon = lull_now() + 200 * TEST_US;
    if (role == 0) {
        CHECK(lull_progress_until(engine, test_never, NULL, soon) == -ETIMEDOUT);
    } else if (role == 1) {
        CHECK(lull_event_wait(&event, test_never, NULL, soon) == -ETIMEDOUT);
    } else if (role == 2) {
        CHECK(lull_barrier_wait(barrier, 0, soon) == -ETIMEDOUT);
    } else if (role == 3) {
        lull_timer_set(timer, soon, 0);
        (void)lull_source_counter_read(queue.source, LULL_SOURCE_POLLS);
    } else if (role == 4) {
        CHECK(lull_source_lock(queue.source, LULL_FOREVER) == 0);
        lull_sleep_until(soon);
        lull_source_unlock(queue.source);
        lull_sleep_until(soon + 200 * TEST_US);
    } else {
        queue_push(&queue);
        test_await(&queue.handled, atomic_load(&queue.pushed));
        lull_event_notify(&event);
    }
}

static void repeat_role(void *arg, unsigned role)
{
    (void)arg;
    run_role(role);
    count_call(&warm);
    while (!test_is_set(&stop)) {
        run_role(role);
    }
}

static void use_new_objects(void *arg)
{
    (void)arg;
    CHECK(lull_engine_create(NULL, &engine) == 0);
    struct queue own = {.kind = QUEUE_ARM_LAST};
    atomic_uint calls = 0;
    queue_add(&own);
    queue_push(&own);
    add_timer((lull_timer_options){
        .fire = count_fire, .arg = &calls, .deadline = lull_now() + 300 * TEST_US});
    CHECK(lull_engine_post(engine, count_call, &calls) == 0);
    progress_to(&calls, 2);
    CHECK(atomic_load(&own.handled) == 1);
    /* TSan allows no new thread in the child of a process that had several. */
    if (!TEST_UNDER_TSAN) {
        CHECK(lull_progress_thread_start(engine, NULL) == 0);
        queue_push(&own);
        test_await(&own.handled, 2);
    }
    lull_source_remove(own.source);
    lull_engine_destroy(engine);

    CHECK(lull_event_init(&event, 0) == 0);
    CHECK(lull_event_wait(&event, test_never, NULL, lull_now() + 100 * TEST_US) == -ETIMEDOUT);
    CHECK(lull_barrier_create(2, &barrier) == 0);
    CHECK(lull_barrier_arrive(barrier, 0) == 0 && lull_barrier_wait(barrier, 1, 0) == 0);
    CHECK(lull_barrier_test(barrier, 0) == 1);
    lull_barrier_destroy(barrier);
}

static void a_child_makes_new_objects_while_the_parent_goes_on(void **state)
{
    (void)state;
    queue = (struct queue){.kind = QUEUE_ONE_SHOT, .flags = LULL_SOURCE_EXCLUSIVE};
    queue_add(&queue);
    timer = add_timer((lull_timer_options){.fire = count_fire, .arg = &fires});
    assert_int_equal(lull_event_init(&event, 0), 0);
    assert_int_equal(lull_barrier_create(2, &barrier), 0);
    assert_int_equal(lull_progress_thread_start(engine, NULL), 0);
    struct test_team *team = test_team_start(ROLES, repeat_role, NULL);
    test_await(&warm, ROLES);
    for (struct test_budget budget = test_budget(300 * TEST_MS); test_budget_left(&budget);) {
        test_in_child(use_new_objects, NULL);
        test_await(&queue.handled, atomic_load(&queue.pushed) + 1);
    }
    stop_waiters(team, &stop);
    assert_int_equal(atomic_load(&queue.handled), atomic_load(&queue.pushed));
    lull_source_remove(queue.source);
    lull_barrier_destroy(barrier);
}

static _Thread_local bool stalls;
static atomic_uint stalled;
static atomic_uint resume;
static atomic_uint samples;

TEST_WRAP(struct lull_quota, lull_cgroup_quota, (struct lull_cgroup_scratch * scratch))
{
    count_call(&samples);
    if (stalls) {
        count_call(&stalled);
        test_await(&resume, 1);
    }
    return TEST_REAL(lull_cgroup_quota)(scratch);
}

static void sample_and_stall(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    stalls = true;
    while (!test_is_set(&stalled)) {
        lull_quota_refresh(lull_now());
        test_sleep(TEST_MS);
    }
}

static void check_that_the_quota_is_sampled(void *arg)
{
    (void)arg;
    unsigned before = atomic_load(&samples);
    lull_quota_refresh(lull_now());
    CHECK(atomic_load(&samples) == before + 1);
}

static void a_child_samples_the_quota_that_a_parents_thread_was_sampling(void **state)
{
    (void)state;
    struct test_team *team = test_team_start(1, sample_and_stall, NULL);
    test_await(&stalled, 1);
    test_in_child(check_that_the_quota_is_sampled, NULL);
    count_call(&resume);
    test_team_join(team);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_child_samples_the_quota_that_a_parents_thread_was_sampling),
        ENGINE_TEST(a_child_makes_new_objects_while_the_parent_goes_on),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
