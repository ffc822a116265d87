/* Waits on another library's condition variable. */
#include "support/support.h"

#include "wait/condition.h"

#include <lull/counters.h>

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CONSUMERS = 3
};

typedef int (*signal_fn)(pthread_cond_t *cond);

/* Only the first of these goes through lull. */
static const signal_fn ways_to_signal[] = {lull_condition_signal, pthread_cond_signal,
                                           pthread_cond_broadcast};

/* The mutex checks its owner, so an unlock fails if a wait has returned without it. */
static pthread_mutex_t mutex;
static pthread_cond_t cond = PTHREAD_COND_INITIALIZER;
static unsigned tokens;
static bool is_closed;
static atomic_uint taken;
static atomic_uint calls;

static int set_up(void **state)
{
    (void)state;
    tokens = 0;
    is_closed = false;
    atomic_store(&taken, 0);
    atomic_store(&calls, 0);
    pthread_mutexattr_t attributes;
    CHECK(pthread_mutexattr_init(&attributes) == 0);
    CHECK(pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK) == 0);
    return pthread_mutex_init(&mutex, &attributes);
}

static int tear_down(void **state)
{
    (void)state;
    return pthread_mutex_destroy(&mutex);
}

static int wait_once(void)
{
    atomic_fetch_add(&calls, 1);
    return lull_condition_wait(&cond, &mutex,
                               (struct lull_wait_options){.deadline = LULL_FOREVER,
                                                          .site = 1,
                                                          .baseline = LULL_BASELINE_TEAM});
}

static void consume(void *unused, unsigned index)
{
    (void)unused;
    (void)index;
    CHECK(pthread_mutex_lock(&mutex) == 0);
    while (!is_closed) {
        if (tokens == 0) {
            CHECK(wait_once() == 0);
        } else {
            tokens--;
            atomic_fetch_add(&taken, 1);
        }
    }
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static void give_token(signal_fn send, bool holds_mutex)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
    tokens++;
    CHECK(!holds_mutex || send(&cond) == 0);
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    CHECK(holds_mutex || send(&cond) == 0);
}

static void stop_consumers(struct test_team *team, unsigned count)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
    is_closed = true;
    for (unsigned index = 0; index < count; index++) {
        CHECK(lull_condition_signal(&cond) == 0);
    }
    CHECK(pthread_mutex_unlock(&mutex) == 0);
    test_team_join(team);
}

/* No token is given until the last has been taken, so a lost signal is a hang. */
static void no_signal_is_lost_however_it_is_sent(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    for (unsigned count = 1; count <= CONSUMERS; count += CONSUMERS - 1) {
        struct test_team *team = test_team_start(count, consume, NULL);
        for (struct test_budget budget = test_budget(50 * TEST_MS); test_budget_left(&budget);) {
            unsigned next = atomic_load(&taken) + 1;
            test_random_pause(&random);
            signal_fn send = ways_to_signal[test_below(&random, TEST_COUNT(ways_to_signal))];
            give_token(send, test_below(&random, 2) == 0);
            test_await(&taken, next);
        }
        stop_consumers(team, count);
        assert_int_equal(tokens, 0);
        is_closed = false;
    }
}

/* The waiter counts its call under the mutex, so the token comes after that call has begun. */
static void a_signal_that_bypasses_lull_reaches_a_waiter_that_has_begun(void **state)
{
    (void)state;
    struct test_team *team = test_team_start(1, consume, NULL);
    test_await(&calls, 1);
    give_token(pthread_cond_signal, true);
    test_await(&taken, 1);
    stop_consumers(team, 1);
    assert_int_equal(tokens, 0);
}

static void a_wait_without_the_mutex_fails(void **state)
{
    (void)state;
    /* ThreadSanitizer reports the unlock itself. */
    if (!TEST_UNDER_TSAN) {
        assert_int_equal(wait_once(), EPERM);
    }
}

static void a_long_wait_is_two_calls_and_one_sleep(void **state)
{
    (void)state;
    uint64_t sleeps = lull_counter_read(LULL_COUNTER_SLEEPS);
    struct test_team *team = test_team_start(1, consume, NULL);
    test_await(&calls, 2);
    test_team_await_sleep(team);
    stop_consumers(team, 1);
    assert_int_equal(calls, 2);
    assert_int_equal(lull_counter_read(LULL_COUNTER_SLEEPS), sleeps + 1);
}

static void signal_and_exit_with_the_mutex(void *unused, unsigned index)
{
    (void)unused;
    (void)index;
    CHECK(pthread_mutex_lock(&mutex) == 0);
    CHECK(lull_condition_signal(&cond) == 0);
}

static void a_dead_owner_of_a_robust_mutex_is_reported(void **state)
{
    (void)state;
    pthread_mutexattr_t attributes;
    CHECK(pthread_mutexattr_init(&attributes) == 0);
    CHECK(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST) == 0);
    CHECK(pthread_mutex_destroy(&mutex) == 0 && pthread_mutex_init(&mutex, &attributes) == 0);
    CHECK(pthread_mutex_lock(&mutex) == 0);
    struct test_team *team = test_team_start(1, signal_and_exit_with_the_mutex, NULL);
    int error = 0;
    while (error == 0) {
        error = wait_once();
    }
    assert_int_equal(error, EOWNERDEAD);
    CHECK(pthread_mutex_consistent(&mutex) == 0 && pthread_mutex_unlock(&mutex) == 0);
    test_team_join(team);
}

/* QEMU's emulation of user space has no robust lists, and TSan rejects a dead owner. */
static bool has_robust_mutexes(void)
{
    size_t length = 0;
    void *list = NULL;
    return !TEST_UNDER_TSAN && syscall(SYS_get_robust_list, 0, &list, &length) == 0;
}

#define CONDITION_TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest under_any_policy[] = {
        CONDITION_TEST(no_signal_is_lost_however_it_is_sent),
        CONDITION_TEST(a_signal_that_bypasses_lull_reaches_a_waiter_that_has_begun),
        CONDITION_TEST(a_wait_without_the_mutex_fails),
    };
    const struct CMUnitTest with_sleeps[] = {
        CONDITION_TEST(a_long_wait_is_two_calls_and_one_sleep),
    };
    const struct CMUnitTest with_robust_mutexes[] = {
        CONDITION_TEST(a_dead_owner_of_a_robust_mutex_is_reported),
    };
    int failures = TEST_RUN_UNDER("auto spin yield sleep", under_any_policy);
    if (has_robust_mutexes()) {
        failures += TEST_RUN_UNDER("auto spin yield sleep", with_robust_mutexes);
    }
    return failures + TEST_RUN_UNDER("auto sleep", with_sleeps);
}
