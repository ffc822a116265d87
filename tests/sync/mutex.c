/* lull_mutex_lock() and lull_mutex_unlock(). */
#include "support/kernel.h"

#include "sync/mutex.h"

#include <lull/lull.h>

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum {
    THREADS = 6
};

_Static_assert(sizeof(lull_mutex) <= 8, "the size is part of the ABI");

static lull_mutex mutex;
static unsigned guarded; /* not atomic, so that ThreadSanitizer checks the ordering */

static uint32_t state_of_mutex(void)
{
    return __atomic_load_n(&mutex.private_words[0], __ATOMIC_RELAXED);
}

static int set_up(void **state)
{
    (void)state;
    mutex = (lull_mutex){0};
    guarded = 0;
    return 0;
}

static void lock(void)
{
    CHECK(lull_mutex_lock(&mutex, LULL_FOREVER) == 0);
}

static void lock_once(void *unused, unsigned index)
{
    (void)unused;
    (void)index;
    lock();
    guarded++;
    lull_mutex_unlock(&mutex);
}

static void *lock_once_alone(void *unused)
{
    lock_once(unused, 0);
    return NULL;
}

/* Returns once the locked mutex has a reservation other than `old`, and returns that one. */
static uint32_t await_reservation(uint32_t old)
{
    uint32_t reservation = 0;
    while ((reservation = state_of_mutex() & (LULL_MUTEX_START | LULL_MUTEX_ATTEMPTS)) == old) {
        test_sleep(100 * TEST_US);
    }
    return reservation;
}

static void misuse_is_reported(void **state)
{
    (void)state;
    CHECK_ERROR(lull_mutex_lock(NULL, 0), -EINVAL, "NULL");
    lull_mutex_unlock(&mutex);
    assert_non_null(strstr(lull_last_error(), "not locked"));
    assert_int_equal(state_of_mutex(), 0);
}

static void without_contention_or_with_a_deadline_of_0_there_is_no_call(void **state)
{
    (void)state;
    unsigned before = test_all_calls();
    const uint64_t deadlines[] = {0, 1, LULL_FOREVER};
    for (size_t index = 0; index < TEST_COUNT(deadlines); index++) {
        assert_int_equal(lull_mutex_lock(&mutex, deadlines[index]), 0);
        CHECK_ERROR(lull_mutex_lock(&mutex, 0), -ETIMEDOUT, "mutex");
        lull_mutex_unlock(&mutex);
    }
    assert_int_equal(test_all_calls(), before);
}

static void a_timeout_is_never_early_and_leaves_no_reservation(void **state)
{
    (void)state;
    for (uint64_t length = 1; length < 5 * TEST_MS; length *= 4) {
        lock();
        uint64_t deadline = lull_now() + length;
        errno = EDOM;
        assert_int_equal(lull_mutex_lock(&mutex, deadline), -ETIMEDOUT);
        assert_int_equal(errno, EDOM);
        assert_true(lull_now() >= deadline);
        lull_mutex_unlock(&mutex);
        assert_int_equal(state_of_mutex(), 0);
    }
}

static void lock_at_random(void *total, unsigned index)
{
    uint64_t random = test_seed(index);
    for (struct test_budget budget = test_budget(60 * TEST_MS); test_budget_left(&budget);) {
        const uint64_t deadlines[] = {0, lull_now() + test_below(&random, TEST_MS), LULL_FOREVER};
        uint64_t deadline = deadlines[test_below(&random, TEST_COUNT(deadlines))];
        int result = lull_mutex_lock(&mutex, deadline);
        CHECK(result == 0 || (result == -ETIMEDOUT && lull_now() >= deadline));
        if (result == 0) {
            unsigned seen = guarded;
            test_random_pause(&random);
            guarded = seen + 1;
            lull_mutex_unlock(&mutex);
            atomic_fetch_add_explicit((atomic_uint *)total, 1, memory_order_relaxed);
        }
    }
}

static void holders_exclude_each_other_whatever_their_deadlines(void **state)
{
    (void)state;
    atomic_uint total = 0;
    test_team_run(THREADS, lock_at_random, &total);
    assert_int_equal(guarded, total);
    assert_int_equal(state_of_mutex(), 0);
}

static void threads_get_past_an_owner_that_locks_again_at_once(void **state)
{
    (void)state;
    lock();
    struct test_team *team = test_team_start(THREADS, lock_once, NULL);
    while (guarded < THREADS) {
        test_sleep(200 * TEST_US);
        lull_mutex_unlock(&mutex);
        lock();
    }
    lull_mutex_unlock(&mutex);
    test_team_join(team);
}

struct counted {
    lull_mutex mutex;
    unsigned references;
};

static void drop_references(void *objects, unsigned index)
{
    (void)index;
    uint64_t random = test_seed(0);
    for (struct counted **next = objects; *next != NULL; next++) {
        struct counted *object = *next;
        CHECK(lull_mutex_lock(&object->mutex, LULL_FOREVER) == 0);
        bool is_last = --object->references == 0;
        test_random_pause(&random);
        lull_mutex_unlock(&object->mutex);
        if (is_last) {
            free(object);
        }
    }
}

/* The sanitizers report an unlock that touches a freed object. */
static void the_last_holder_may_free_it(void **state)
{
    (void)state;
    struct counted *objects[200] = {NULL};
    for (size_t index = 0; index + 1 < TEST_COUNT(objects); index++) {
        objects[index] = test_allocate(sizeof(struct counted));
        objects[index]->references = 3;
    }
    test_team_run(3, drop_references, objects);
}

static atomic_uint suspended;
static atomic_uint resumed;

static void suspend(int signal)
{
    (void)signal;
    atomic_store(&suspended, 1);
    test_await(&resumed, 1);
}

/* Locks the mutex, and returns a thread that has reserved it and is stopped in a signal handler. */
static pthread_t start_suspended_reserver(void)
{
    suspended = resumed = 0;
    test_on_signal(suspend);
    lock();
    pthread_t thread = test_thread_start(lock_once_alone, NULL);
    await_reservation(0);
    pthread_kill(thread, SIGUSR1);
    test_await(&suspended, 1);
    return thread;
}

static void a_reservation_holds_for_its_grace_period_and_then_lapses(void **state)
{
    (void)state;
    for (int polls = 0; polls < 2; polls++) {
        pthread_t thread = start_suspended_reserver();
        uint64_t start = lull_now();
        lull_mutex_unlock(&mutex);
        while (lull_mutex_lock(&mutex, polls ? 0 : LULL_FOREVER) != 0) {
        }
        assert_true(lull_now() - start >= 2 * TEST_MS - TEST_US);
        assert_int_equal(guarded, polls);
        atomic_store(&resumed, 1);
        lull_mutex_unlock(&mutex);
        test_thread_join(thread);
    }
}

static void use_inherited_mutex(void *unused)
{
    lull_mutex_unlock(&mutex);
    lock_once(unused, 0);
    CHECK(guarded == 1 && state_of_mutex() == 0);
}

static void a_child_may_unlock_it_although_its_waiters_are_gone(void **state)
{
    (void)state;
    lock();
    struct test_team *team = test_team_start(2, lock_once, NULL);
    await_reservation(0);
    test_in_child(use_inherited_mutex, NULL);
    lull_mutex_unlock(&mutex);
    test_team_join(team);
}

/* Clearing the state is what an unlock does if the thread that it wakes never runs again. */
static void sleepers_outlast_a_wake_that_goes_to_a_suspended_thread(void **state)
{
    (void)state;
    lock();
    struct test_team *team = test_team_start(2, lock_once, NULL);
    test_team_await_sleep(team);
    __atomic_store_n(&mutex.private_words[0], 0, __ATOMIC_RELEASE);
    test_team_join(team);
    assert_int_equal(guarded, 2);
}

static void stop_before_first_sleep(enum test_call call)
{
    if (call == TEST_CALL_FUTEX_WAIT) {
        test_before_call = NULL;
        suspend(0);
    }
}

static void *lock_once_after_a_stop(void *unused)
{
    test_before_call = stop_before_first_sleep;
    return lock_once_alone(unused);
}

static void an_older_waiter_replaces_a_reservation(void **state)
{
    (void)state;
    suspended = resumed = 0;
    lock();
    pthread_t older = test_thread_start(lock_once_after_a_stop, NULL);
    test_await(&suspended, 1);
    /* The ages must differ by more than the resolution of a reservation. */
    lull_sleep_until(lull_now() + TEST_MS);
    uint64_t between = lull_now();
    lull_sleep_until(between + TEST_MS);
    pthread_t younger = test_thread_start(lock_once_alone, NULL);
    uint32_t reservation = await_reservation(0);
    atomic_store(&resumed, 1);
    /* A start time is in units of 256 ns. */
    while ((uint32_t)(between >> 8) - reservation > INT32_MAX) {
        reservation = await_reservation(reservation);
    }
    lull_mutex_unlock(&mutex);
    test_thread_join(older);
    test_thread_join(younger);
    assert_int_equal(guarded, 2);
}

static atomic_uint acquisitions;

/* In a tight loop the contenders back off, which must not keep any of them out. */
static void lock_until_all_have(void *finished, unsigned index)
{
    (void)index;
    for (unsigned rounds = 1; atomic_load((atomic_uint *)finished) < THREADS; rounds++) {
        lock_once(NULL, 0);
        if (rounds == 1000) {
            atomic_fetch_add((atomic_uint *)finished, 1);
        }
        atomic_fetch_add_explicit(&acquisitions, 1, memory_order_relaxed);
    }
}

static void every_thread_of_a_tight_loop_makes_progress(void **state)
{
    (void)state;
    atomic_uint finished = 0;
    acquisitions = 0;
    test_team_run(THREADS, lock_until_all_have, &finished);
    assert_int_equal(guarded, acquisitions);
    assert_int_equal(state_of_mutex(), 0);
}

static void *time_out_and_count_spins(void *spins)
{
    uint64_t before = lull_counter_read(LULL_COUNTER_SPINS);
    CHECK(lull_mutex_lock(&mutex, lull_now() + 2 * TEST_MS) == -ETIMEDOUT);
    CHECK(test_calls[TEST_CALL_YIELD] == 0);
    *(uint64_t *)spins = lull_counter_read(LULL_COUNTER_SPINS) - before;
    return NULL;
}

static void a_contender_on_the_owners_cpu_neither_spins_nor_yields(void **state)
{
    (void)state;
    cpu_set_t all;
    cpu_set_t one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    lock();
    uint64_t spins = 1;
    test_thread_join(test_thread_start(time_out_and_count_spins, &spins));
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(spins, 0);
}

static void *unlock_after_a_reservation(void *unused)
{
    await_reservation(0);
    lull_mutex_unlock(&mutex);
    return unused;
}

static void lock_in_callback(void *has_run)
{
    lock_once(NULL, 0);
    atomic_store((atomic_uint *)has_run, 1);
}

static void a_callback_may_wait_for_it_and_any_thread_may_unlock_it(void **state)
{
    (void)state;
    lock();
    pthread_t thread = test_thread_start(unlock_after_a_reservation, NULL);
    atomic_uint has_run = 0;
    lull_engine *engine = NULL;
    assert_int_equal(lull_engine_create(NULL, &engine), 0);
    assert_int_equal(lull_engine_post(engine, lock_in_callback, &has_run), 0);
    assert_int_equal(lull_progress_until(engine, test_is_set, &has_run, LULL_FOREVER), 0);
    lull_engine_destroy(engine);
    test_thread_join(thread);
}

#define MUTEX_TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
    const struct CMUnitTest under_any_policy[] = {
        MUTEX_TEST(without_contention_or_with_a_deadline_of_0_there_is_no_call),
        MUTEX_TEST(a_timeout_is_never_early_and_leaves_no_reservation),
        MUTEX_TEST(holders_exclude_each_other_whatever_their_deadlines),
        MUTEX_TEST(threads_get_past_an_owner_that_locks_again_at_once),
        MUTEX_TEST(the_last_holder_may_free_it),
    };
    const struct CMUnitTest under_auto[] = {
        MUTEX_TEST(misuse_is_reported),
        MUTEX_TEST(a_reservation_holds_for_its_grace_period_and_then_lapses),
        MUTEX_TEST(a_child_may_unlock_it_although_its_waiters_are_gone),
        MUTEX_TEST(sleepers_outlast_a_wake_that_goes_to_a_suspended_thread),
        MUTEX_TEST(an_older_waiter_replaces_a_reservation),
        MUTEX_TEST(every_thread_of_a_tight_loop_makes_progress),
        MUTEX_TEST(a_contender_on_the_owners_cpu_neither_spins_nor_yields),
        MUTEX_TEST(a_callback_may_wait_for_it_and_any_thread_may_unlock_it),
    };
    int failures = TEST_RUN_UNDER("auto spin yield sleep", under_any_policy);
    return failures + TEST_RUN_UNDER("auto", under_auto);
}
