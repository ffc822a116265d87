/* The public waiter, with real threads. tests/wait/pacing.c has its timing. */
#include "support/kernel.h"

#include <lull/lull.h>

#include <errno.h>
#include <string.h>

enum {
    CLIENTS = 3
};

static lull_event event;
static atomic_uint requests;
static atomic_uint served;
static atomic_uint clients_done;
static atomic_uint sent;

static int set_up(void **state)
{
    (void)state;
    requests = served = clients_done = sent = 0;
    return lull_event_init(&event, 0);
}

static void serve(lull_event *notified)
{
    lull_waiter waiter;
    lull_waiter_begin(&waiter, notified, LULL_FOREVER);
    while (atomic_load(&clients_done) < CLIENTS) {
        if (test_take_one(&requests)) {
            atomic_fetch_add(&served, 1);
            lull_waiter_progress(&waiter);
        } else {
            CHECK(lull_waiter_idle(&waiter) == 0);
        }
    }
    lull_waiter_end(&waiter);
}

/* A client waits for each request to be served, so one lost wake-up makes the test hang. */
static void send_requests(void *unused, unsigned index)
{
    (void)unused;
    uint64_t random = test_seed(index);
    for (struct test_budget budget = test_budget(200 * TEST_MS); test_budget_left(&budget);) {
        test_random_pause(&random);
        unsigned number = atomic_fetch_add(&sent, 1) + 1;
        atomic_fetch_add(&requests, 1);
        lull_event_notify(&event);
        test_await(&served, number);
    }
    atomic_fetch_add(&clients_done, 1);
    lull_event_notify(&event);
}

static void every_request_is_served_with_an_event_and_without(void **state)
{
    for (int has_event = 0; has_event <= 1; has_event++) {
        assert_int_equal(set_up(state), 0);
        struct test_team *team = test_team_start(CLIENTS, send_requests, NULL);
        serve(has_event ? &event : NULL);
        test_team_join(team);
        assert_int_equal(served, sent);
    }
}

static void it_times_out_only_after_a_poll_past_the_deadline(void **state)
{
    (void)state;
    lull_waiter waiter;
    uint64_t deadline = lull_now() + 2 * TEST_MS;
    uint64_t polled_at = 0;
    lull_waiter_begin(&waiter, &event, deadline);
    do {
        polled_at = lull_now();
    } while (lull_waiter_idle(&waiter) == 0);
    assert_true(polled_at >= deadline);
    CHECK_ERROR(lull_waiter_idle(&waiter), -ETIMEDOUT, "deadline");
    lull_waiter_end(&waiter);
}

static void a_deadline_of_zero_makes_no_call_and_nor_does_a_zeroed_waiter(void **state)
{
    (void)state;
    lull_waiter waiter = {0};
    unsigned before = test_all_calls();
    assert_int_equal(lull_waiter_idle(&waiter), -ETIMEDOUT);
    lull_waiter_progress(&waiter);
    lull_waiter_end(&waiter);
    lull_waiter_begin(&waiter, &event, 0);
    assert_int_equal(lull_waiter_idle(&waiter), -ETIMEDOUT);
    lull_waiter_end(&waiter);
    assert_int_equal(test_all_calls(), before);
}

static void a_loop_that_ends_just_before_a_sleep_leaves_the_event_clean(void **state)
{
    (void)state;
    lull_waiter waiter;
    test_use_policy("sleep");
    lull_waiter_begin(&waiter, &event, LULL_FOREVER);
    assert_int_equal(lull_waiter_idle(&waiter), 0);
    lull_waiter_end(&waiter);
    unsigned before = test_all_calls();
    lull_event_notify(&event);
    assert_int_equal(test_all_calls(), before);
}

static void *finish(void *waiter)
{
    while (!test_is_set(&served)) {
        CHECK(lull_waiter_idle(waiter) == 0);
    }
    lull_waiter_end(waiter);
    return NULL;
}

static void *start(void *waiter)
{
    lull_waiter_begin(waiter, &event, LULL_FOREVER);
    CHECK(lull_waiter_idle(waiter) == 0);
    return NULL;
}

/* A fiber can do this. The first thread has exited before the second continues. */
static void a_wait_may_move_to_another_thread(void **state)
{
    (void)state;
    lull_waiter waiter;
    test_thread_join(test_thread_start(start, &waiter));
    pthread_t second = test_thread_start(finish, &waiter);
    atomic_store(&served, 1);
    lull_event_notify(&event);
    test_thread_join(second);
}

static void wait_in_callback(void *result)
{
    lull_waiter waiter;
    lull_waiter_begin(&waiter, &event, LULL_FOREVER);
    *(int *)result = lull_waiter_idle(&waiter);
    lull_waiter_end(&waiter);
}

static void misuse_is_refused(void **state)
{
    (void)state;
    lull_event never_initialised;
    memset(&never_initialised, 0x55, sizeof never_initialised);
    lull_waiter waiter;
    lull_waiter_begin(&waiter, &never_initialised, LULL_FOREVER);
    CHECK_ERROR(lull_waiter_idle(&waiter), -EINVAL, "nor initialised");
    lull_waiter_end(&waiter);

    lull_engine *engine = NULL;
    int result = 0;
    assert_int_equal(lull_engine_create(NULL, &engine), 0);
    assert_int_equal(lull_engine_post(engine, wait_in_callback, &result), 0);
    lull_engine_destroy(engine);
    assert_int_equal(result, -EDEADLK);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_request_is_served_with_an_event_and_without),
        cmocka_unit_test_setup(it_times_out_only_after_a_poll_past_the_deadline, set_up),
        cmocka_unit_test_setup(a_deadline_of_zero_makes_no_call_and_nor_does_a_zeroed_waiter,
                               set_up),
        cmocka_unit_test_setup(a_wait_may_move_to_another_thread, set_up),
        cmocka_unit_test_setup(misuse_is_refused, set_up),
        cmocka_unit_test_setup(a_loop_that_ends_just_before_a_sleep_leaves_the_event_clean, set_up),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
