/* Signals end no wait, and their handlers may wait and notify. */
#include "wait/rally.h"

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

static struct rally rally;
static atomic_uint finished;

static void storm(unsigned count, void (*run)(void *arg, unsigned index))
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
        CHECK(lull_event_wait(&rally.event, test_never, NULL, deadline) == -ETIMEDOUT);
    }
    CHECK(errno == EDOM && lull_now() >= deadline);
    atomic_fetch_add(&finished, 1);
}

static void signals_neither_shorten_nor_restart_a_wait(void **state)
{
    (void)state;
    rally_init(&rally, 1, 0);
    test_on_signal(NULL);
    storm(3, time_out);
}

static void play(void *arg, unsigned player)
{
    (void)arg;
    rally_play(&rally, player);
    atomic_fetch_add(&finished, 1);
}

static void signals_lose_no_wake_up(void **state)
{
    (void)state;
    rally_init(&rally, 3, 0);
    test_on_signal(NULL);
    storm(3, play);
}

static void use_everything(int signal)
{
    (void)signal;
    may_not_allocate = true;
    int saved = errno;
    uint64_t start = lull_ticks_ordered();
    CHECK(lull_event_wait(&rally.event, test_never, NULL, lull_now() + 5 * TEST_US) == -ETIMEDOUT);
    CHECK(lull_poll_until(test_never, NULL, lull_now() + TEST_US) == -ETIMEDOUT);
    lull_sleep_until(lull_now() + TEST_US);
    lull_event_notify_one(&rally.event);
    lull_event_notify(&rally.event);
    CHECK(lull_ticks_to_ns(lull_ticks_ordered() - start) >= 5 * TEST_US);
    CHECK(lull_counter_read(LULL_COUNTER_SPINS) + lull_counter_read(LULL_COUNTER_SLEEPS) <
          UINT64_MAX);
    CHECK(errno == saved);
    may_not_allocate = false;
}

static void a_handler_may_interrupt_a_wait_with_its_own(void **state)
{
    (void)state;
    rally_init(&rally, 3, 0);
    test_on_signal(use_everything);
    storm(3, play);
}

static atomic_uint parked;
static atomic_uint resumed;

/* As a safepoint does: the handler holds the thread until the test lets it go. */
static void park(int signal)
{
    (void)signal;
    may_not_allocate = true;
    struct test_threshold goal = {&resumed, atomic_load(&resumed) + 1};
    atomic_fetch_add(&parked, 1);
    CHECK(lull_event_wait(&rally.event, test_threshold_reached, &goal, LULL_FOREVER) == 0);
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
    rally_init(&rally, 1, 0);
    test_on_signal(park);
    for (struct test_budget budget = test_budget(50 * TEST_MS); test_budget_left(&budget);) {
        atomic_store(&parked, 0);
        struct test_team *team = test_team_start(4, raise_once, NULL);
        test_await(&parked, 4);
        atomic_fetch_add(&resumed, 1);
        lull_event_notify(&rally.event);
        test_team_join(team);
    }
}

static void set_and_notify(int signal)
{
    (void)signal;
    atomic_store_explicit(&finished, 1, memory_order_release);
    lull_event_notify(&rally.event);
}

struct self_signal {
    unsigned looks_left;
};

/* The signal comes just after a look has said no, at each step of the way to sleep in turn. */
static bool look_then_raise(void *arg)
{
    struct self_signal *self = arg;
    bool ready = test_is_set(&finished);
    if (!ready && --self->looks_left == 0) {
        CHECK(raise(SIGUSR1) == 0);
    }
    return ready;
}

static void a_handler_may_end_its_own_threads_wait(void **state)
{
    (void)state;
    rally_init(&rally, 1, 0);
    test_on_signal(set_and_notify);
    for (unsigned looks = 1; looks <= 2; looks++) {
        atomic_store(&finished, 0);
        struct self_signal self = {looks};
        assert_int_equal(lull_event_wait(&rally.event, look_then_raise, &self, LULL_FOREVER), 0);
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
