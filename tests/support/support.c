#include "support/support.h"

#include <lull/lull.h>

#include <stdio.h>
#include <stdlib.h>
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
