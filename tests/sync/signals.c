/* Signals do not end a wait, and signal handlers may wait and notify. */
#include "sync/pingpong.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

static _Thread_local bool may_not_allocate;

TEST_WRAP(void *, malloc, (size_t size))
{
    CHECK(!may_not_allocate);
    return TEST_REAL(malloc)(size);
}

TEST_WRAP(void *, calloc, (size_t count, size_t size))
{
    CHECK(!may_not_allocate);
    return TEST_REAL(calloc)(count, size);
}

TEST_WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    CHECK(!may_not_allocate);
    return TEST_REAL(aligned_alloc)(alignment, size);
}

static struct pingpong pingpong;
static atomic_uint finished;

static void run_under_signals(unsigned count, void (*run)(void *arg, unsigned index))
{
    atomic_store(&finished, 0);
    struct test_team *team = test_team_start(count, run, NULL);
    uint64_t random = test_seed(count);
    while (atomic_load(&finished) < count) {
        test_team_signal(team);
        test_sleep(100 * TEST_US + test_below(&random, 400 * TEST_US));
    }
    test_team_join(team);
}

static void time_out(void *arg, unsigned kind)
{
    (void)arg;
    uint64_t deadline = lull_now() + 30 * TEST_MS;
    errno = EDOM;
    if (kind == 0) {
        lull_sleep_until(deadline);
    } else if (kind == 1) {
        CHECK(lull_poll_until(test_never, NULL, deadline) == -ETIMEDOUT);
    } else {
        CHECK(lull_event_wait(&pingpong.event, test_never, NULL, deadline) == -ETIMEDOUT);
    }
    CHECK(errno == EDOM && lull_now() >= deadline);
    atomic_fetch_add(&finished, 1);
}

static void signals_neither_shorten_nor_restart_a_wait(void **state)
{
    (void)state;
    pingpong_init(&pingpong, 1, 0);
    test_on_signal(NULL);
    run_under_signals(3, time_out);
}

static void play(void *arg, unsigned player)
{
    (void)arg;
    pingpong_play(&pingpong, player);
    atomic_fetch_add(&finished, 1);
}

static void signals_lose_no_wake_up(void **state)
{
    (void)state;
    pingpong_init(&pingpong, 3, 0);
    test_on_signal(NULL);
    run_under_signals(3, play);
}

static void use_everything(int signal)
{
    (void)signal;
    may_not_allocate = true;
    int saved = errno;
    uint64_t start = lull_ticks_ordered();
    CHECK(lull_event_wait(&pingpong.event, test_never, NULL, lull_now() + 5 * TEST_US) ==
          -ETIMEDOUT);
    CHECK(lull_poll_until(test_never, NULL, lull_now() + TEST_US) == -ETIMEDOUT);
    lull_sleep_until(lull_now() + TEST_US);
    lull_event_notify_one(&pingpong.event);
    lull_event_notify(&pingpong.event);
    CHECK(lull_ticks_to_ns(lull_ticks_ordered() - start) >= 5 * TEST_US);
    CHECK(lull_counter_read(LULL_COUNTER_SPINS) + lull_counter_read(LULL_COUNTER_SLEEPS) <
          UINT64_MAX);
    CHECK(errno == saved);
    may_not_allocate = false;
}

static void a_handler_may_interrupt_a_wait_with_its_own(void **state)
{
    (void)state;
    pingpong_init(&pingpong, 3, 0);
    test_on_signal(use_everything);
    run_under_signals(3, play);
}

static atomic_uint parked;
static atomic_uint resumed;

/* Like a safepoint's handler, this blocks the thread until the test releases it. */
static void park(int signal)
{
    (void)signal;
    may_not_allocate = true;
    struct test_threshold threshold = {&resumed, atomic_load(&resumed) + 1};
    atomic_fetch_add(&parked, 1);
    CHECK(lull_event_wait(&pingpong.event, test_threshold_reached, &threshold, LULL_FOREVER) == 0);
    may_not_allocate = false;
}

static void raise_once(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    CHECK(raise(SIGUSR1) == 0);
}

static void a_threads_first_wait_may_be_in_a_handler(void **state)
{
    (void)state;
    pingpong_init(&pingpong, 1, 0);
    test_on_signal(park);
    for (struct test_budget budget = test_budget(50 * TEST_MS); test_budget_left(&budget);) {
        atomic_store(&parked, 0);
        struct test_team *team = test_team_start(4, raise_once, NULL);
        test_await(&parked, 4);
        atomic_fetch_add(&resumed, 1);
        lull_event_notify(&pingpong.event);
        test_team_join(team);
    }
}

static void set_and_notify(int signal)
{
    (void)signal;
    atomic_store_explicit(&finished, 1, memory_order_release);
    lull_event_notify(&pingpong.event);
}

struct self_signal {
    unsigned polls_left;
};

/* Raises the signal just after a poll has failed, at a chosen step on the way to sleep. */
static bool poll_then_raise(void *arg)
{
    struct self_signal *self = arg;
    bool ready = test_is_set(&finished);
    if (!ready && --self->polls_left == 0) {
        CHECK(raise(SIGUSR1) == 0);
    }
    return ready;
}

static void a_handler_may_end_its_own_threads_wait(void **state)
{
    (void)state;
    pingpong_init(&pingpong, 1, 0);
    test_on_signal(set_and_notify);
    for (unsigned polls = 1; polls <= 2; polls++) {
        atomic_store(&finished, 0);
        struct self_signal self = {polls};
        assert_int_equal(lull_event_wait(&pingpong.event, poll_then_raise, &self, LULL_FOREVER), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_threads_first_wait_may_be_in_a_handler),
        cmocka_unit_test(signals_neither_shorten_nor_restart_a_wait),
        cmocka_unit_test(signals_lose_no_wake_up),
        cmocka_unit_test(a_handler_may_interrupt_a_wait_with_its_own),
        cmocka_unit_test(a_handler_may_end_its_own_threads_wait),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
