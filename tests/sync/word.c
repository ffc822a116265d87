/* lull_word_wait(), lull_word_wake() and lull_word_wake_one(). */
#include "support/kernel.h"

#include "sys/cpu.h"

#include <lull/lull.h>

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

enum {
    /* Addresses that agree in this many bits of their hash share a bucket in any smaller table. */
    HASH_BITS = 12,
    WAITERS = 4
};

static uint32_t words[16 << HASH_BITS];
static uint32_t *const word = &words[0];

static uint32_t load(const uint32_t *source)
{
    return __atomic_load_n(source, __ATOMIC_ACQUIRE);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes it */
static void store_and_wake(uint32_t *target, uint32_t value)
{
    __atomic_store_n(target, value, __ATOMIC_RELEASE);
    lull_word_wake(target);
}

/* Returns the next word after `previous` that shares its bucket, and sets it to 0. */
static uint32_t *neighbour_of(uint32_t *previous)
{
    uint32_t *next = previous;
    do {
        next++;
        CHECK(next < words + TEST_COUNT(words));
    } while (lull_hash_address(next, HASH_BITS) != lull_hash_address(previous, HASH_BITS));
    *next = 0;
    return next;
}

static int set_up(void **state)
{
    (void)state;
    *word = 0;
    return 0;
}

static void wait_until_set(void *target, unsigned index)
{
    (void)index;
    CHECK(lull_word_wait(target, 0, LULL_FOREVER) == 0 && load(target) != 0);
}

static void bad_addresses_are_refused(void **state)
{
    (void)state;
    CHECK_ERROR(lull_word_wait(NULL, 0, LULL_FOREVER), -EINVAL, "NULL");
    for (uintptr_t offset = 1; offset < sizeof *word; offset++) {
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        const uint32_t *misaligned = (const uint32_t *)((uintptr_t)word + offset);
        CHECK_ERROR(lull_word_wait(misaligned, 0, LULL_FOREVER), -EINVAL, "multiple of 4");
        lull_word_wake(misaligned);
    }
    lull_word_wake(NULL);
    lull_word_wake_one(NULL);
}

static void a_changed_word_or_a_deadline_of_0_makes_no_call(void **state)
{
    (void)state;
    unsigned before = test_all_calls();
    const uint64_t deadlines[] = {0, 1, LULL_FOREVER};
    for (size_t index = 0; index < TEST_COUNT(deadlines); index++) {
        assert_int_equal(lull_word_wait(word, 1U << 31, deadlines[index]), 0);
    }
    CHECK_ERROR(lull_word_wait(word, 0, 0), -ETIMEDOUT, "deadline");
    assert_int_equal(test_all_calls(), before);
}

static void a_timeout_is_never_early_and_keeps_errno(void **state)
{
    (void)state;
    for (uint64_t length = 1; length < 5 * TEST_MS; length *= 4) {
        uint64_t deadline = lull_now() + length;
        errno = EDOM;
        assert_int_equal(lull_word_wait(word, 0, deadline), -ETIMEDOUT);
        assert_int_equal(errno, EDOM);
        assert_true(lull_now() >= deadline);
    }
}

static unsigned turns; /* not atomic, so that ThreadSanitizer checks the ordering */
static bool is_over;

/* Each player waits for its own values of the word, so the waiters expect different values. */
static void take_turns(void *budget, unsigned player)
{
    uint64_t random = test_seed(player);
    for (bool was_last = false; !was_last;) {
        uint32_t seen = 0;
        while ((seen = load(word)) % WAITERS != player) {
            CHECK(lull_word_wait(word, seen, LULL_FOREVER) == 0);
        }
        CHECK(turns++ == seen);
        is_over = is_over || !test_budget_left(budget);
        was_last = is_over;
        test_random_pause(&random);
        store_and_wake(word, seen + 1);
    }
}

static void no_wake_up_is_lost(void **state)
{
    (void)state;
    turns = 0;
    is_over = false;
    struct test_budget budget = test_budget(50 * TEST_MS);
    test_team_run(WAITERS, take_turns, &budget);
    assert_int_equal(*word, turns);
}

/* The word is a mutex in the usual way: 0 is unlocked, 1 locked, and 3 locked with waiters. */
static void lock_repeatedly(void *total, unsigned index)
{
    uint64_t random = test_seed(index);
    for (struct test_budget budget = test_budget(50 * TEST_MS); test_budget_left(&budget);) {
        for (uint32_t mark = 1; __atomic_fetch_or(word, mark, __ATOMIC_ACQUIRE) != 0; mark = 3) {
            uint64_t deadline = index == 0 ? lull_now() + 20 * TEST_US : LULL_FOREVER;
            int result = lull_word_wait(word, 3, deadline);
            CHECK(result == 0 || (result == -ETIMEDOUT && index == 0));
        }
        turns++;
        test_random_pause(&random);
        if (__atomic_exchange_n(word, 0, __ATOMIC_RELEASE) == 3) {
            lull_word_wake_one(word);
        }
        atomic_fetch_add_explicit((atomic_uint *)total, 1, memory_order_relaxed);
    }
}

static void wake_one_is_enough_for_a_mutex(void **state)
{
    (void)state;
    atomic_uint total = 0;
    turns = 0;
    test_team_run(WAITERS, lock_repeatedly, &total);
    assert_int_equal(turns, total);
}

struct completion {
    uint32_t is_done;
    uint32_t result;
};

static struct completion *request; /* NULL tells the server to stop */

static void serve(void *unused, unsigned index)
{
    (void)unused;
    uint64_t random = test_seed(index);
    for (uint32_t served = 0;; served++) {
        CHECK(lull_word_wait(word, served, LULL_FOREVER) == 0);
        struct completion *completion = request;
        if (completion == NULL) {
            return;
        }
        const uint32_t *address = &completion->is_done;
        test_random_pause(&random);
        completion->result = served + 1;
        __atomic_store_n(&completion->is_done, 1, __ATOMIC_RELEASE);
        test_random_pause(&random);
        lull_word_wake(address);
    }
}

static void call_server(struct completion *completion)
{
    uint32_t number = *word + 1;
    request = completion;
    store_and_wake(word, number);
    if (completion != NULL) {
        assert_int_equal(lull_word_wait(&completion->is_done, 0, LULL_FOREVER), 0);
        assert_int_equal(completion->result, number);
    }
}

static void a_completion_may_vanish_before_its_wake(void **state)
{
    (void)state;
    struct test_team *server = test_team_start(1, serve, NULL);
    for (struct test_budget budget = test_budget(50 * TEST_MS); test_budget_left(&budget);) {
        call_server(&(struct completion){0});
        struct completion *mapped = test_shared_create(sizeof *mapped);
        call_server(mapped);
        test_shared_destroy(mapped, sizeof *mapped);
    }
    call_server(NULL);
    test_team_join(server);
}

static atomic_uint handled;

static void wait_and_wake_in_handler(int signal)
{
    (void)signal;
    CHECK(lull_word_wait(word, 0, lull_now() + 50 * TEST_US) == -ETIMEDOUT);
    lull_word_wake(word);
    atomic_fetch_add(&handled, 1);
}

static void wait_and_check_errno(void *target, unsigned index)
{
    errno = EDOM;
    wait_until_set(target, index);
    CHECK(errno == EDOM);
}

static void neither_signals_nor_wakes_end_a_wait(void **state)
{
    (void)state;
    atomic_store(&handled, 0);
    test_on_signal(wait_and_wake_in_handler);
    struct test_team *team = test_team_start(2, wait_and_check_errno, word);
    for (unsigned round = 1; round <= 5; round++) {
        test_team_await_sleep(team);
        test_team_signal(team);
        test_await(&handled, 2 * round);
    }
    store_and_wake(word, 1);
    test_team_join(team);
}

static void set_word_in_handler(int signal)
{
    (void)signal;
    store_and_wake(word, 1);
}

static void raise_before_sleep(enum test_call call)
{
    if (call == TEST_CALL_FUTEX_WAIT) {
        test_before_call = NULL;
        CHECK(raise(SIGUSR1) == 0);
    }
}

static void a_handler_may_end_the_wait_just_before_its_sleep(void **state)
{
    (void)state;
    test_on_signal(set_word_in_handler);
    test_before_call = raise_before_sleep;
    wait_until_set(word, 0);
}

/* Returns how many system calls the two kinds of wake make together. */
static unsigned calls_to_wake(const uint32_t *target)
{
    unsigned before = test_all_calls();
    errno = EDOM;
    lull_word_wake(target);
    lull_word_wake_one(target);
    assert_int_equal(errno, EDOM);
    return test_all_calls() - before;
}

/* Returns once all the threads are asleep in the kernel, which LULL_WAIT=sleep makes certain. */
static struct test_team *start_sleepers(unsigned count, uint32_t *target)
{
    test_use_policy("sleep");
    uint64_t sleeps = lull_counter_read(LULL_COUNTER_SLEEPS) + count;
    struct test_team *team = test_team_start(count, wait_until_set, target);
    while (lull_counter_read(LULL_COUNTER_SLEEPS) < sleeps) {
        test_team_await_sleep(team);
    }
    test_team_await_sleep(team);
    return team;
}

static void a_wake_makes_a_call_only_for_a_sleeper_on_its_word(void **state)
{
    (void)state;
    uint32_t *neighbour = neighbour_of(word);
    assert_int_equal(calls_to_wake(word), 0);
    struct test_team *team = start_sleepers(2, neighbour);
    assert_int_equal(calls_to_wake(word), 0);

    unsigned before = test_all_calls();
    store_and_wake(neighbour, 1);
    assert_int_equal(test_all_calls(), before + 1);
    test_team_join(team);
    assert_int_equal(calls_to_wake(neighbour), 0);

    assert_int_equal(lull_word_wait(word, 0, lull_now() + TEST_MS), -ETIMEDOUT);
    assert_int_equal(calls_to_wake(word), 0);
}

static void a_spinner_costs_the_waker_no_call(void **state)
{
    (void)state;
    test_use_policy("spin");
    uint64_t spins = lull_counter_read(LULL_COUNTER_SPINS);
    struct test_team *team = test_team_start(1, wait_until_set, word);
    while (lull_counter_read(LULL_COUNTER_SPINS) == spins) {
        test_sleep(100 * TEST_US);
    }
    assert_int_equal(calls_to_wake(word), 0);
    store_and_wake(word, 1);
    test_team_join(team);
}

static void words_in_one_bucket_keep_their_own_wake_ups(void **state)
{
    (void)state;
    uint32_t *neighbour = neighbour_of(word);
    struct test_team *first = start_sleepers(1, word);
    struct test_team *second = start_sleepers(1, neighbour);
    __atomic_store_n(neighbour, 1, __ATOMIC_RELEASE);
    lull_word_wake_one(neighbour);
    test_team_join(second);
    store_and_wake(word, 1);
    test_team_join(first);
    assert_int_equal(calls_to_wake(word), 0);
}

/* The word does not change, so each thread that is woken sleeps again, and is counted again. */
static void wake_one_wakes_one(void **state)
{
    (void)state;
    struct test_team *team = start_sleepers(WAITERS, word);
    for (int round = 0; round < 3; round++) {
        uint64_t expected = lull_counter_read(LULL_COUNTER_SLEEPS) + 1;
        lull_word_wake_one(word);
        while (lull_counter_read(LULL_COUNTER_SLEEPS) < expected) {
            test_team_await_sleep(team);
        }
        test_team_await_sleep(team);
        assert_int_equal(lull_counter_read(LULL_COUNTER_SLEEPS), expected);
    }
    store_and_wake(word, 1);
    test_team_join(team);
}

/* Sleepers on two other words of the bucket make the wake reach the kernel. */
static void waking_an_unmapped_word_is_harmless(void **state)
{
    (void)state;
    uint32_t *unmapped = test_shared_create(sizeof words);
    uint32_t *target = unmapped;
    while (lull_hash_address(target, HASH_BITS) != lull_hash_address(word, HASH_BITS)) {
        target++;
    }
    uint32_t *neighbour = neighbour_of(word);
    struct test_team *first = start_sleepers(1, word);
    struct test_team *second = start_sleepers(1, neighbour);
    test_shared_destroy(unmapped, sizeof words);
    assert_int_equal(calls_to_wake(target), 2);
    store_and_wake(word, 1);
    store_and_wake(neighbour, 1);
    test_team_join(first);
    test_team_join(second);
}

static void use_word_in_callback(void *has_run)
{
    CHECK_ERROR(lull_word_wait(word, 0, LULL_FOREVER), -EDEADLK, "callback");
    CHECK_ERROR(lull_word_wait(word, 0, lull_now() + TEST_MS), -EDEADLK, "callback");
    assert_int_equal(lull_word_wait(word, 1, LULL_FOREVER), 0);
    assert_int_equal(lull_word_wait(word, 0, 0), -ETIMEDOUT);
    assert_int_equal(lull_word_wait(word, 1, 0), 0);
    store_and_wake(word, 1);
    atomic_store((atomic_uint *)has_run, 1);
}

static void a_callback_may_check_and_wake_but_not_block(void **state)
{
    (void)state;
    struct test_team *team = start_sleepers(1, word);
    atomic_uint has_run = 0;
    lull_engine *engine = NULL;
    assert_int_equal(lull_engine_create(NULL, &engine), 0);
    assert_int_equal(lull_engine_post(engine, use_word_in_callback, &has_run), 0);
    assert_int_equal(lull_progress_until(engine, test_is_set, &has_run, LULL_FOREVER), 0);
    lull_engine_destroy(engine);
    test_team_join(team);
}

#define WORD_TEST(test) cmocka_unit_test_setup(test, set_up)

int main(void)
{
    const struct CMUnitTest under_any_policy[] = {
        WORD_TEST(bad_addresses_are_refused),
        WORD_TEST(a_changed_word_or_a_deadline_of_0_makes_no_call),
        WORD_TEST(a_timeout_is_never_early_and_keeps_errno),
        WORD_TEST(no_wake_up_is_lost),
        WORD_TEST(wake_one_is_enough_for_a_mutex),
        WORD_TEST(a_completion_may_vanish_before_its_wake),
    };
    const struct CMUnitTest with_sleeps[] = {
        WORD_TEST(neither_signals_nor_wakes_end_a_wait),
        WORD_TEST(a_handler_may_end_the_wait_just_before_its_sleep),
    };
    const struct CMUnitTest with_their_own_policy[] = {
        WORD_TEST(a_wake_makes_a_call_only_for_a_sleeper_on_its_word),
        WORD_TEST(a_spinner_costs_the_waker_no_call),
        WORD_TEST(words_in_one_bucket_keep_their_own_wake_ups),
        WORD_TEST(wake_one_wakes_one),
        WORD_TEST(waking_an_unmapped_word_is_harmless),
        WORD_TEST(a_callback_may_check_and_wake_but_not_block),
    };
    int failures = TEST_RUN_UNDER("auto spin yield sleep", under_any_policy);
    failures += TEST_RUN_UNDER("auto sleep", with_sleeps);
    return failures + cmocka_run_group_tests(with_their_own_policy, NULL, NULL);
}
