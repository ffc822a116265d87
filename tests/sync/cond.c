/* lull_cond_wait(), lull_cond_signal() and lull_cond_broadcast(). */
#include "support/kernel.h"

#include <lull/lull.h>

#include <errno.h>
#include <stdlib.h>

enum {
    WAITERS = 4,
    /* More than the condition variable can count as awake. */
    MANY_WAITERS = 260,
    CAPACITY = 2
};

_Static_assert(sizeof(lull_cond) <= 8, "the size is part of the ABI");

/* The mutex guards the rest, which is not atomic, so that ThreadSanitizer checks the ordering. */
static struct monitor {
    lull_mutex mutex;
    lull_cond has_token;
    lull_cond has_room;
    unsigned tokens;
    unsigned taken;
    unsigned waiting;
    bool is_closed;
} monitor;

static int set_up(void **state)
{
    (void)state;
    monitor = (struct monitor){0};
    return 0;
}

static void lock(void)
{
    CHECK(lull_mutex_lock(&monitor.mutex, LULL_FOREVER) == 0);
}

static void unlock(void)
{
    lull_mutex_unlock(&monitor.mutex);
}

static unsigned read_locked(const unsigned *value)
{
    lock();
    unsigned copy = *value;
    unlock();
    return copy;
}

static void await_count(const unsigned *value, unsigned least)
{
    while (read_locked(value) < least) {
        test_sleep(100 * TEST_US);
    }
}

static void take_token(void *unused, unsigned index)
{
    (void)unused;
    (void)index;
    lock();
    monitor.waiting++;
    while (monitor.tokens == 0) {
        CHECK(lull_cond_wait(&monitor.has_token, &monitor.mutex, LULL_FOREVER) == 0);
    }
    monitor.tokens--;
    monitor.taken++;
    unlock();
}

static struct test_team *start_waiters(unsigned count)
{
    struct test_team *team = test_team_start(count, take_token, NULL);
    await_count(&monitor.waiting, count);
    return team;
}

static void misuse_is_refused(void **state)
{
    (void)state;
    CHECK_ERROR(lull_cond_wait(NULL, &monitor.mutex, 0), -EINVAL, "NULL");
    CHECK_ERROR(lull_cond_wait(&monitor.has_token, NULL, 0), -EINVAL, "NULL");
    CHECK_ERROR(lull_cond_wait(&monitor.has_token, &monitor.mutex, LULL_FOREVER), -EPERM, "locked");
}

static void a_timeout_keeps_the_mutex_and_earlier_signals_are_forgotten(void **state)
{
    (void)state;
    lock();
    for (uint64_t length = 1; length < 5 * TEST_MS; length *= 4) {
        unsigned before = test_all_calls();
        lull_cond_signal(&monitor.has_token);
        lull_cond_broadcast(&monitor.has_token);
        CHECK_ERROR(lull_cond_wait(&monitor.has_token, &monitor.mutex, 0), -ETIMEDOUT, "deadline");
        assert_int_equal(test_all_calls(), before);

        uint64_t deadline = lull_now() + length;
        errno = EDOM;
        assert_int_equal(lull_cond_wait(&monitor.has_token, &monitor.mutex, deadline), -ETIMEDOUT);
        assert_int_equal(errno, EDOM);
        assert_true(lull_now() >= deadline);
        assert_int_equal(lull_mutex_lock(&monitor.mutex, 0), -ETIMEDOUT);
        assert_int_equal(monitor.has_token.private_word, 0);
    }
}

static void each_signal_wakes_another_waiter(void **state)
{
    (void)state;
    struct test_team *team = start_waiters(WAITERS);
    lock();
    for (unsigned index = 0; index < WAITERS; index++) {
        monitor.tokens++;
        lull_cond_signal(&monitor.has_token);
    }
    unlock();
    test_team_join(team);
}

static void produce(uint64_t *random, unsigned *produced)
{
    for (struct test_budget budget = test_budget(60 * TEST_MS); test_budget_left(&budget);) {
        lock();
        while (monitor.tokens == CAPACITY) {
            CHECK(lull_cond_wait(&monitor.has_room, &monitor.mutex, LULL_FOREVER) == 0);
        }
        monitor.tokens++;
        ++*produced;
        unlock();
        test_random_pause(random);
        lull_cond_signal(&monitor.has_token);
    }
}

/* Odd consumers time out often, and then leave the token that a signal may have announced. */
static void consume(void *unused, unsigned index)
{
    (void)unused;
    uint64_t random = test_seed(index + 1);
    lock();
    while (!monitor.is_closed) {
        uint64_t deadline =
            index % 2 ? lull_now() + test_below(&random, TEST_MS / 8) : LULL_FOREVER;
        int result = 0;
        if (monitor.tokens == 0) {
            result = lull_cond_wait(&monitor.has_token, &monitor.mutex, deadline);
        }
        CHECK(result == 0 || lull_now() >= deadline);
        if (result == 0 && monitor.tokens > 0) {
            monitor.tokens--;
            monitor.taken++;
            lull_cond_signal(&monitor.has_room);
        }
        unlock();
        test_random_pause(&random);
        lock();
    }
    unlock();
}

static void a_bounded_queue_loses_no_wake_up(void **state)
{
    (void)state;
    struct test_team *team = test_team_start(WAITERS, consume, NULL);
    uint64_t random = test_seed(0);
    unsigned produced = 0;
    produce(&random, &produced);
    await_count(&monitor.taken, produced);
    lock();
    monitor.is_closed = true;
    lull_cond_broadcast(&monitor.has_token);
    unlock();
    test_team_join(team);
    assert_int_equal(monitor.taken, produced);
}

static void *complete(void *arg)
{
    struct monitor *completion = arg;
    CHECK(lull_mutex_lock(&completion->mutex, LULL_FOREVER) == 0);
    completion->is_closed = true;
    lull_cond_signal(&completion->has_token);
    lull_mutex_unlock(&completion->mutex);
    return NULL;
}

static void await_completion(void *has_run)
{
    struct monitor *completion = test_allocate(sizeof *completion);
    CHECK(lull_mutex_lock(&completion->mutex, LULL_FOREVER) == 0);
    pthread_t thread = test_thread_start(complete, completion);
    while (!completion->is_closed) {
        CHECK(lull_cond_wait(&completion->has_token, &completion->mutex, LULL_FOREVER) == 0);
    }
    lull_mutex_unlock(&completion->mutex);
    free(completion);
    test_thread_join(thread);
    atomic_store((atomic_uint *)has_run, 1);
}

static void a_callback_may_wait_and_then_free_both_objects(void **state)
{
    (void)state;
    lull_engine *engine = NULL;
    assert_int_equal(lull_engine_create(NULL, &engine), 0);
    for (struct test_budget budget = test_budget(10 * TEST_MS); test_budget_left(&budget);) {
        atomic_uint has_run = 0;
        assert_int_equal(lull_engine_post(engine, await_completion, &has_run), 0);
        assert_int_equal(lull_progress_until(engine, test_is_set, &has_run, LULL_FOREVER), 0);
    }
    lull_engine_destroy(engine);
}

static void only_the_first_signal_for_a_sleeper_makes_a_call(void **state)
{
    (void)state;
    struct test_team *team = start_waiters(1);
    test_team_await_sleep(team);
    lock();
    monitor.tokens = 1;
    unsigned before = test_calls[TEST_CALL_FUTEX_WAKE];
    for (int repeat = 0; repeat < 3; repeat++) {
        lull_cond_signal(&monitor.has_token);
    }
    assert_int_equal(test_calls[TEST_CALL_FUTEX_WAKE], before + 1);
    unlock();
    test_team_join(team);
}

static void a_waiter_that_is_awake_costs_no_call(void **state)
{
    (void)state;
    struct test_team *team = start_waiters(1);
    lock();
    monitor.tokens = 1;
    unsigned before = test_all_calls();
    lull_cond_signal(&monitor.has_token);
    assert_int_equal(test_all_calls(), before);
    unlock();
    test_team_join(team);
}

static void a_broadcast_reaches_more_waiters_than_may_stay_awake(void **state)
{
    (void)state;
    struct test_team *team = start_waiters(MANY_WAITERS);
    lock();
    monitor.tokens = MANY_WAITERS;
    lull_cond_broadcast(&monitor.has_token);
    unlock();
    test_team_join(team);
    assert_int_equal(monitor.has_token.private_word, 1);
}

/* Waits again and again without taking the token, and is never asleep when it is signalled. */
static void *absorb_signals(void *unused)
{
    lock();
    while (monitor.taken == 0) {
        monitor.waiting++;
        CHECK(lull_cond_wait(&monitor.has_token, &monitor.mutex, LULL_FOREVER) == 0);
    }
    unlock();
    return unused;
}

static void a_sleeper_is_not_passed_over_for_ever(void **state)
{
    (void)state;
    test_use_policy("sleep");
    struct test_team *team = start_waiters(1);
    test_team_await_sleep(team);
    test_use_policy("yield");
    monitor.waiting = 0;
    monitor.tokens = 1;
    pthread_t thread = test_thread_start(absorb_signals, NULL);
    for (unsigned signals = 0; read_locked(&monitor.taken) == 0;) {
        if (read_locked(&monitor.waiting) > signals) {
            signals++;
            lull_cond_signal(&monitor.has_token);
        }
    }
    lull_cond_broadcast(&monitor.has_token);
    test_thread_join(thread);
    test_team_join(team);
}

#define COND_TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
    const struct CMUnitTest under_any_policy[] = {
        COND_TEST(misuse_is_refused),
        COND_TEST(a_timeout_keeps_the_mutex_and_earlier_signals_are_forgotten),
        COND_TEST(each_signal_wakes_another_waiter),
        COND_TEST(a_bounded_queue_loses_no_wake_up),
        COND_TEST(a_callback_may_wait_and_then_free_both_objects),
    };
    const struct CMUnitTest with_sleeps[] = {
        COND_TEST(only_the_first_signal_for_a_sleeper_makes_a_call),
    };
    const struct CMUnitTest without_sleeps[] = {
        COND_TEST(a_waiter_that_is_awake_costs_no_call),
        COND_TEST(a_broadcast_reaches_more_waiters_than_may_stay_awake),
        COND_TEST(a_sleeper_is_not_passed_over_for_ever),
    };
    int failures = TEST_RUN_UNDER("auto spin yield sleep", under_any_policy);
    failures += TEST_RUN_UNDER("auto sleep", with_sleeps);
    return failures + TEST_RUN_UNDER("yield", without_sleeps);
}
