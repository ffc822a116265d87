/*
 * Many threads wait on one engine. The clock is frozen, so a thread that sees something without the
 * clock's moving has been woken for it.
 */
#include "engine/frozen_clock.h"
#include "engine/types.h"

#include <string.h>

enum {
    WAITERS = 24,
    DEFERRED = WAITERS - 2,
    ROUNDS = 50
};

static struct waiter {
    atomic_uint flag;
    atomic_uint checks;
    atomic_uint has_returned;
} waiters[WAITERS];

static struct test_team *team;
static struct queue queue;
static _Atomic(atomic_uint *) flag_to_set;

static bool check_flag(void *arg)
{
    struct waiter *self = arg;
    atomic_fetch_add(&self->checks, 1);
    return atomic_load(&self->flag) != 0;
}

static void wait_for_flag(void *arg, unsigned index)
{
    (void)arg;
    CHECK(lull_progress_until(engine, check_flag, &waiters[index], LULL_FOREVER) == 0);
    atomic_store(&waiters[index].has_returned, 1);
}

static void handle_item(void *arg, unsigned item)
{
    (void)arg;
    (void)item;
    atomic_uint *flag = atomic_exchange(&flag_to_set, NULL);
    if (flag != NULL) {
        atomic_store(flag, 1);
    }
}

static void start(enum queue_kind kind)
{
    memset(waiters, 0, sizeof waiters);
    queue = (struct queue){.kind = kind, .handle = handle_item};
    queue_add(&queue);
    team = test_team_start(WAITERS, wait_for_flag, NULL);
}

static void finish(void)
{
    for (int index = 0; index < WAITERS; index++) {
        atomic_store(&waiters[index].flag, 1);
    }
    lull_engine_notify(engine);
    test_team_join(team);
}

/* Returns once some waiter has handled the event. */
static void make_event(void)
{
    unsigned count = atomic_load(&queue.pushed);
    queue_push(&queue);
    test_await(&queue.handled, count + 1);
}

static void defer(void)
{
    frozen_advance(TEST_SECOND);
    while (frozen_standby_count() != DEFERRED) {
        make_event();
        test_sleep(100 * TEST_US);
    }
}

/* Returns a waiter that events wake, or one that they do not. */
static struct waiter *find_waiter(bool is_awake)
{
    for (;;) {
        defer();
        unsigned before[WAITERS];
        for (int index = 0; index < WAITERS; index++) {
            before[index] = atomic_load(&waiters[index].checks);
        }
        for (int round = 0; round < ROUNDS; round++) {
            make_event();
        }
        struct waiter *found = NULL;
        unsigned woken = 0;
        for (int index = 0; index < WAITERS; index++) {
            bool was_woken = atomic_load(&waiters[index].checks) != before[index];
            woken += was_woken;
            found = was_woken == is_awake ? &waiters[index] : found;
        }
        /* The first event after the clock has moved is a rare one, and wakes them all. */
        if (woken == WAITERS - DEFERRED && frozen_standby_count() == DEFERRED) {
            return found;
        }
    }
}

static void start_on_queue(void)
{
    start(QUEUE_ONE_SHOT);
    test_await(&engine->long_waiters, WAITERS);
}

static void frequent_events_wake_two_and_the_rest_check_within_the_bound(void **state)
{
    (void)state;
    start_on_queue();
    struct waiter *waiter = find_waiter(false);
    atomic_store(&flag_to_set, &waiter->flag);
    make_event();
    frozen_advance(WAITERS * TEST_MS / 2);
    test_await(&waiter->has_returned, 1);
    finish();
}

static void a_rare_event_wakes_a_deferred_waiter_at_once(void **state)
{
    (void)state;
    start_on_queue();
    struct waiter *waiter = find_waiter(false);
    assert_int_equal(lull_engine_post(engine, count_call, &waiter->flag), 0);
    test_await(&waiter->has_returned, 1);
    finish();
}

static void a_deferred_waiter_takes_over_from_one_that_leaves(void **state)
{
    (void)state;
    start_on_queue();
    find_waiter(true);
    /* The next check of any waiter succeeds, so each event ends the waits of those it wakes. */
    for (int index = 0; index < WAITERS; index++) {
        atomic_store(&waiters[index].flag, 1);
    }
    queue_push(&queue);
    test_team_join(team);
}

static void one_late_waiter_suspends_deferral(void **state)
{
    (void)state;
    start_on_queue();
    struct waiter *late = find_waiter(false);
    atomic_store(&late->flag, 1);
    frozen_advance(TEST_SECOND);
    test_await(&late->has_returned, 1);
    for (int index = 0; index < WAITERS - 1; index++) {
        /* A thread that decided just before the suspension may be deferred once more. */
        frozen_advance(WAITERS * TEST_MS);
        struct waiter *next = &waiters[index < late - waiters ? index : index + 1];
        for (int round = 0; round < 10; round++) {
            make_event();
        }
        atomic_store(&flag_to_set, &next->flag);
        make_event();
        test_await(&next->has_returned, 1);
    }
    finish();
}

static unsigned count_checks(void)
{
    unsigned sum = 0;
    for (int index = 0; index < WAITERS; index++) {
        sum += atomic_load(&waiters[index].checks);
    }
    return sum;
}

static void only_the_leader_wakes_to_poll_a_source_that_cannot_signal(void **state)
{
    (void)state;
    start(QUEUE_UNARMABLE);
    test_await(&engine->long_waiters, WAITERS);
    test_await(&engine->followers.count, WAITERS - 1);
    test_team_await_sleep(team);
    unsigned checks = count_checks();
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t polls = lull_source_counter_read(queue.source, LULL_SOURCE_POLLS);
        frozen_expire_timeout();
        while (lull_source_counter_read(queue.source, LULL_SOURCE_POLLS) == polls) {
            test_sleep(100 * TEST_US);
        }
        frozen_await_timeout(1, TEST_SECOND);
    }
    assert_int_equal(count_checks(), checks);
    atomic_store(&flag_to_set, &waiters[0].flag);
    queue_push(&queue);
    frozen_expire_timeout();
    test_await(&waiters[0].has_returned, 1);
    finish();
}

static void futile_notifies_stop_making_system_calls_for_a_short_time(void **state)
{
    (void)state;
    memset(waiters, 0, sizeof waiters);
    queue = (struct queue){.kind = QUEUE_ONE_SHOT};
    queue_add(&queue);
    team = test_team_start(1, wait_for_flag, NULL);
    uint64_t wakeups = lull_counter_read(LULL_COUNTER_WAKEUPS);
    for (int round = 0; round < ROUNDS; round++) {
        lull_engine_notify(engine);
        test_team_await_sleep(team);
    }
    assert_true(lull_counter_read(LULL_COUNTER_WAKEUPS) - wakeups < ROUNDS / 4);
    frozen_await_timeout(1, 200 * TEST_US);
    atomic_store(&waiters[0].flag, 1);
    lull_engine_notify(engine);
    frozen_expire_timeout();
    test_team_join(team);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(frequent_events_wake_two_and_the_rest_check_within_the_bound),
        ENGINE_TEST(a_rare_event_wakes_a_deferred_waiter_at_once),
        ENGINE_TEST(a_deferred_waiter_takes_over_from_one_that_leaves),
        ENGINE_TEST(one_late_waiter_suspends_deferral),
        ENGINE_TEST(only_the_leader_wakes_to_poll_a_source_that_cannot_signal),
        ENGINE_TEST(futile_notifies_stop_making_system_calls_for_a_short_time),
    };
    return TEST_RUN_UNDER("sleep", tests);
}
