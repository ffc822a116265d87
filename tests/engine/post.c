/* Posted calls run exactly once, one at a time and in order. */
#include "engine/fixture.h"

#include <errno.h>

static void the_next_pass_runs_a_call(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    CHECK_ERROR(lull_engine_post(engine, NULL, NULL), -EINVAL, "");
    for (unsigned round = 0; round < 20; round++) {
        assert_int_equal(lull_engine_post(engine, count_call, &calls), 0);
        assert_int_equal(lull_engine_post(engine, count_call, &calls), 0);
        assert_int_equal(calls, 2 * round);
        assert_int_equal(lull_progress(engine), 2);
        assert_int_equal(lull_progress(engine), 0);
    }
}

enum {
    CHAIN_LENGTH = 100
};

static void post_again(void *calls)
{
    if (atomic_fetch_add((atomic_uint *)calls, 1) + 1 < CHAIN_LENGTH) {
        CHECK(lull_engine_post(engine, post_again, calls) == 0);
    }
}

static void a_call_that_posts_itself_does_not_hold_up_the_pass(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    assert_int_equal(lull_engine_post(engine, post_again, &calls), 0);
    assert_true(lull_progress(engine) < CHAIN_LENGTH);
    progress_to(&calls, CHAIN_LENGTH);
}

static void destroy_runs_what_is_still_posted(void **state)
{
    (void)state;
    atomic_uint calls = 0;
    assert_int_equal(lull_engine_post(engine, post_again, &calls), 0);
    lull_engine_destroy(engine);
    engine = NULL;
    assert_int_equal(calls, CHAIN_LENGTH);
}

enum {
    POSTERS = 3,
    BURST = 4
};

struct poster;

struct call {
    struct poster *poster;
    unsigned number;
};

struct poster {
    struct call calls[BURST];
    atomic_uint done;
};

/* Not atomic, so that TSan checks that calls on different threads are ordered. */
static unsigned total_calls;
static atomic_uint running;

static void run_in_order(void *arg)
{
    const struct call *call = arg;
    CHECK(atomic_fetch_add_explicit(&running, 1, memory_order_relaxed) == 0);
    CHECK(atomic_load_explicit(&call->poster->done, memory_order_relaxed) == call->number);
    uint64_t random = total_calls++;
    test_random_pause(&random);
    atomic_fetch_sub_explicit(&running, 1, memory_order_relaxed);
    count_call(&call->poster->done);
}

static void post_bursts(void *posters, unsigned index)
{
    struct poster *poster = (struct poster *)posters + index;
    uint64_t random = test_seed(index);
    unsigned posted = 0;
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);) {
        for (uint64_t left = 1 + test_below(&random, BURST); left > 0; left--) {
            poster->calls[left - 1] = (struct call){poster, posted++};
            test_random_pause(&random);
            CHECK(lull_engine_post(engine, run_in_order, &poster->calls[left - 1]) == 0);
        }
        test_await(&poster->done, posted);
    }
}

static void calls_from_any_thread_wake_a_sleeper(void **state)
{
    (void)state;
    for (unsigned count = 1; count <= POSTERS; count += POSTERS - 1) {
        struct poster posters[POSTERS] = {0};
        atomic_uint stop = 0;
        total_calls = 0;
        struct test_team *waiters = start_waiters(3, &stop);
        test_team_run(count, post_bursts, posters);
        stop_waiters(waiters, &stop);
        assert_int_equal(total_calls, posters[0].done + posters[1].done + posters[2].done);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(the_next_pass_runs_a_call),
        ENGINE_TEST(a_call_that_posts_itself_does_not_hold_up_the_pass),
        ENGINE_TEST(destroy_runs_what_is_still_posted),
        ENGINE_TEST(calls_from_any_thread_wake_a_sleeper),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
