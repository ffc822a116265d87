/* Random numbers, threads, conditions and checks for the tests; see support/support.h. */
#include "support/support.h"

#include <lull/lull.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static uint64_t base_seed(void)
{
    const char *text = getenv("TEST_SEED");
    return text != NULL ? strtoull(text, NULL, 0) : 1;
}

void test_die(const char *file, int line, const char *condition)
{
    (void)fprintf(stderr, "%s:%d: failed: %s (TEST_SEED=%llu; last error: %s)\n", file, line,
                  condition, (unsigned long long)base_seed(), lull_last_error());
    abort();
}

uint64_t test_seed(uint64_t stream)
{
    uint64_t state = (base_seed() << 32) ^ stream;
    return test_random(&state);
}

/* SplitMix64. */
uint64_t test_random(uint64_t *state)
{
    *state += UINT64_C(0x9e3779b97f4a7c15);
    uint64_t mixed = *state;
    mixed = (mixed ^ (mixed >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    mixed = (mixed ^ (mixed >> 27)) * UINT64_C(0x94d049bb133111eb);
    return mixed ^ (mixed >> 31);
}

uint64_t test_below(uint64_t *state, uint64_t bound)
{
    return test_random(state) % bound;
}

void test_random_pause(uint64_t *state)
{
    uint64_t kind = test_below(state, 100);
    if (kind < 3) {
        struct timespec pause = {.tv_nsec = (long)test_below(state, 500 * TEST_US)};
        nanosleep(&pause, NULL);
    } else if (kind < 30) {
        uint64_t end = lull_now() + test_below(state, (kind < 8 ? 150 : 4) * TEST_US);
        while (lull_now() < end) {
        }
    }
}

pthread_t test_thread_start(void *(*run)(void *arg), void *arg)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, arg) == 0);
    return thread;
}

void test_thread_join(pthread_t thread)
{
    CHECK(pthread_join(thread, NULL) == 0);
}

void test_sleep(uint64_t ns)
{
    struct timespec left = {.tv_sec = (time_t)(ns / TEST_SECOND),
                            .tv_nsec = (long)(ns % TEST_SECOND)};
    while (nanosleep(&left, &left) != 0) {
        CHECK(errno == EINTR);
    }
}

void test_await(const atomic_uint *value, unsigned least)
{
    /* Spinning first lets the caller act while the other side is still on its way to sleep. */
    for (unsigned polls = 0; atomic_load_explicit(value, memory_order_acquire) < least; polls++) {
        if (polls > (TEST_UNDER_TSAN ? 2000 : 50000)) {
            test_sleep(10 * TEST_US);
        }
    }
}

struct test_budget test_budget(uint64_t ns)
{
    return (struct test_budget){.end = lull_now() + ns};
}

bool test_budget_left(struct test_budget *budget)
{
    enum {
        MIN_ROUNDS = 10
    };
    return budget->rounds++ < MIN_ROUNDS || lull_now() < budget->end;
}

bool test_always(void *unused)
{
    (void)unused;
    return true;
}

bool test_never(void *unused)
{
    (void)unused;
    return false;
}

bool test_is_set(void *flag)
{
    return test_threshold_reached(&(struct test_threshold){flag, 1});
}

bool test_take_one(void *tokens)
{
    atomic_uint *count = tokens;
    unsigned left = atomic_load_explicit(count, memory_order_acquire);
    while (left > 0 && !atomic_compare_exchange_weak(count, &left, left - 1)) {
    }
    return left > 0;
}

bool test_threshold_reached(void *threshold)
{
    const struct test_threshold *wanted = threshold;
    return atomic_load_explicit(wanted->value, memory_order_acquire) >= wanted->least;
}

void test_forget_error(void)
{
    (void)lull_set_error(-EIO, "%s", "");
}

void test_check_error(long result, int expected, const char *word, const char *file, int line)
{
    const char *message = lull_last_error();
    if (result != expected || message[0] == '\0' || strstr(message, word) == NULL) {
        char wanted[256];
        (void)snprintf(wanted, sizeof wanted, "wanted %d and a message with \"%s\", got %ld",
                       expected, word, result);
        test_die(file, line, wanted);
    }
}

void test_setenv(const char *name, const char *value)
{
    CHECK((value != NULL ? setenv(name, value, 1) : unsetenv(name)) == 0);
}

void test_use_policy(const char *policy)
{
    test_setenv("LULL_WAIT", policy);
    /* Each create reads the variable again. */
    lull_barrier *barrier = NULL;
    CHECK(lull_barrier_create(1, &barrier) == 0);
    lull_barrier_destroy(barrier);
}

int test_run_under(const char *policies, const struct CMUnitTest *tests, size_t count)
{
    char words[64];
    (void)snprintf(words, sizeof words, "%s", policies);
    int failures = 0;
    char *rest = words;
    while (rest != NULL) {
        const char *policy = strsep(&rest, " ");
        test_use_policy(policy);
        print_message("LULL_WAIT=%s\n", policy);
        failures += _cmocka_run_group_tests(policy, tests, count, NULL, NULL);
        /* Under an emulator there is only time for the first policy. */
        rest = getenv("TEST_SLOW") != NULL ? NULL : rest;
    }
    test_setenv("LULL_WAIT", NULL);
    return failures;
}

void *test_allocate(size_t size)
{
    void *memory = calloc(1, size > 0 ? size : 1);
    CHECK(memory != NULL);
    return memory;
}
