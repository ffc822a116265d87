/* A program for the tests to trace. Its argument names the scenario of waits to run. */
#include "support/support.h"

#include "sys/futex.h"

#include <lull/lull.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static lull_event event;
static atomic_uint counter;

static bool is_past(void *time)
{
    return lull_now() >= *(const uint64_t *)time;
}

static void wait_for(uint64_t ns)
{
    uint64_t end = lull_now() + ns;
    CHECK(lull_poll_until(is_past, &end, LULL_FOREVER) == 0);
}

/* These two conditions make a wait long, however late the thread starts it. */
static bool poll_slowly(void *unused)
{
    test_sleep(TEST_MS);
    return unused != NULL;
}

static bool has_slept_three_times(void *unused)
{
    return poll_slowly(unused) || lull_counter_read(LULL_COUNTER_SLEEPS) >= 3;
}

static void wait_long(void)
{
    CHECK(lull_poll_until(has_slept_three_times, NULL, LULL_FOREVER) == 0);
    while (lull_counter_read(LULL_COUNTER_SLEEPS) == 3) {
        CHECK(lull_poll_until(poll_slowly, NULL, lull_now() + 20 * TEST_MS) == -ETIMEDOUT);
    }
    CHECK(lull_event_wait(&event, test_always, NULL, LULL_FOREVER) == 0);
    CHECK(lull_event_wait(&event, test_never, NULL, 0) == -ETIMEDOUT);
}

static void change_regime(void)
{
    static const char *const policies[] = {"sleep", "yield", "sleep"};
    for (size_t policy = 0; policy < TEST_COUNT(policies); policy++) {
        test_use_policy(policies[policy]);
        for (unsigned count = 0; count < 20; count++) {
            wait_for(2 * TEST_MS);
        }
    }
}

static void use_cpu_for(uint64_t ns, void (*step)(void))
{
    uint64_t end = lull_read_clock(CLOCK_THREAD_CPUTIME_ID) + ns;
    while (lull_read_clock(CLOCK_THREAD_CPUTIME_ID) < end) {
        step();
    }
}

static void wait_briefly(void)
{
    wait_for(TEST_MS / 2);
}

static void compute(void)
{
}

static void wait_and_compute(void)
{
    use_cpu_for(100 * TEST_MS, wait_briefly);
    use_cpu_for(100 * TEST_MS, compute);
}

static void wait_in_handler(int signal)
{
    (void)signal;
    int before = errno;
    errno = EDOM;
    wait_for(2 * TEST_MS);
    CHECK(errno == EDOM);
    errno = before;
    counter++;
}

static void wait_until_done(void *unused, unsigned index)
{
    (void)index;
    struct test_threshold threshold = {&counter, 10};
    CHECK(lull_poll_until(test_threshold_reached, &threshold, LULL_FOREVER) == 0 && unused == NULL);
}

static void wait_inside_waits(void)
{
    test_on_signal(wait_in_handler);
    struct test_team *team = test_team_start(1, wait_until_done, NULL);
    for (unsigned count = 1; count <= 10; count++) {
        test_team_signal(team);
        test_await(&counter, count);
    }
    test_team_join(team);
}

static int hit_every_other_time(lull_source *source, void *unused)
{
    (void)source;
    (void)unused;
    return (int)(counter++ % 2);
}

/* One source is removed, and one outlives the program. */
static void poll_sources(void)
{
    static lull_engine *engine;
    lull_source_options options = {
        .size = sizeof options, .name = "card", .poll = hit_every_other_time};
    CHECK(lull_engine_create(NULL, &engine) == 0);
    for (unsigned round = 1; round <= 2; round++) {
        lull_source *source = NULL;
        CHECK(lull_source_add(engine, &options, &source) == 0);
        while (counter < 50 * round) {
            CHECK(lull_progress(engine) >= 0);
        }
        lull_source_remove(round == 1 ? source : NULL);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"long", wait_long},
                     {"regimes", change_regime},
                     {"half", wait_and_compute},
                     {"handler", wait_inside_waits},
                     {"sources", poll_sources}};
    CHECK(argc == 2 && lull_event_init(&event, 0) == 0);
    for (size_t scenario = 0; scenario < TEST_COUNT(scenarios); scenario++) {
        if (strcmp(argv[1], scenarios[scenario].name) == 0) {
            scenarios[scenario].run();
            return EXIT_SUCCESS;
        }
    }
    return EXIT_FAILURE;
}
