/* No wake-up is lost, with many waiters on different conditions and every kind of source. */
#include "engine/stream.h"

#include <errno.h>
#include <signal.h>

static void run_each_kind(struct queue prototype, unsigned waiters)
{
    for (unsigned kind = 0; kind < QUEUE_KINDS; kind++) {
        struct stream stream = {
            .queues = {prototype}, .queue_count = 1, .waiters = waiters, .length_ns = 25 * TEST_MS};
        stream.queues[0].kind = (enum queue_kind)kind;
        stream_run(&stream);
    }
}

static void one_waiter(void **state)
{
    (void)state;
    run_each_kind((struct queue){0}, 1);
}

static void several_waiters(void **state)
{
    (void)state;
    run_each_kind((struct queue){0}, 3);
}

static void sources_with_pending(void **state)
{
    (void)state;
    run_each_kind((struct queue){.has_pending = true}, 2);
}

static void low_priority_sources(void **state)
{
    (void)state;
    run_each_kind((struct queue){.flags = LULL_SOURCE_LOW_PRIORITY}, 2);
}

static void sources_that_unlock_early(void **state)
{
    (void)state;
    run_each_kind((struct queue){.unlocks_early = true}, 3);
}

static void unserialized_sources(void **state)
{
    (void)state;
    run_each_kind((struct queue){.flags = LULL_SOURCE_THREAD_SAFE | LULL_SOURCE_UNSERIALIZED}, 3);
}

static void run_mixed(unsigned waiters, void (*disturb)(struct stream *stream, uint64_t *random))
{
    struct stream stream = {.waiters = waiters, .length_ns = 80 * TEST_MS, .disturb = disturb};
    stream_use_signalling_kinds(&stream, 0);
    stream_run(&stream);
}

static void several_kinds_at_once(void **state)
{
    (void)state;
    run_mixed(1, NULL);
}

static void many_waiters_and_kinds_at_once(void **state)
{
    (void)state;
    run_mixed(STREAM_MOST_WAITERS, NULL);
}

static void hold_a_lock(struct stream *stream, uint64_t *random)
{
    struct queue *queue = &stream->queues[test_below(random, stream->queue_count)];
    CHECK(lull_source_trylock(queue->source) || lull_source_lock(queue->source, LULL_FOREVER) == 0);
    queue_touch(queue);
    test_sleep(test_below(random, 200 * TEST_US));
    lull_source_unlock(queue->source);
}

static void beside_a_thread_that_takes_the_locks(void **state)
{
    (void)state;
    run_mixed(1, hold_a_lock);
    run_mixed(3, hold_a_lock);
}

static void beside_a_thread_that_polls_and_leaves(void **state)
{
    (void)state;
    run_mixed(1, stream_poll_once);
    run_mixed(3, stream_poll_once);
}

static void beside_a_thread_that_times_out_and_leaves(void **state)
{
    (void)state;
    run_mixed(1, stream_wait_briefly);
    run_mixed(3, stream_wait_briefly);
}

static void add_and_remove(struct stream *stream, uint64_t *random)
{
    (void)stream;
    struct queue queue = {.kind = (enum queue_kind)test_below(random, QUEUE_KINDS)};
    queue_add(&queue);
    test_random_pause(random);
    lull_source_remove(queue.source);
}

static void beside_sources_that_come_and_go(void **state)
{
    (void)state;
    run_mixed(2, add_and_remove);
}

/* Threads that take turns to advance a counter, each waiting for the value that is its own. */
struct round_robin {
    atomic_uint value;
    atomic_uint last_value;
    struct test_budget budget;
};

enum {
    ROUND_ROBIN_THREADS = 4
};

static void advance_in_order(void *arg, unsigned thread)
{
    struct round_robin *shared = arg;
    uint64_t random = test_seed(thread);
    for (unsigned value = thread; value <= atomic_load(&shared->last_value);
         value += ROUND_ROBIN_THREADS) {
        progress_to(&shared->value, value);
        if (value + ROUND_ROBIN_THREADS <= atomic_load(&shared->last_value) &&
            !test_budget_left(&shared->budget)) {
            atomic_store(&shared->last_value, value + ROUND_ROBIN_THREADS - 1);
        }
        test_random_pause(&random);
        atomic_store_explicit(&shared->value, value + 1, memory_order_release);
        lull_engine_notify(engine);
    }
}

static void notify_reaches_every_waiter(void **state)
{
    (void)state;
    struct round_robin shared = {.last_value = UINT32_MAX, .budget = test_budget(80 * TEST_MS)};
    test_team_run(ROUND_ROBIN_THREADS, advance_in_order, &shared);
    assert_int_equal(shared.value, shared.last_value + 1);
}

static void wait_for_token(void *tokens, unsigned index)
{
    (void)index;
    CHECK(lull_progress_until(engine, test_take_one, tokens, LULL_FOREVER) == 0);
}

static void each_notify_one_wakes_another_waiter(void **state)
{
    (void)state;
    uint64_t random = test_seed(0);
    atomic_uint tokens = 0;
    for (struct test_budget budget = test_budget(80 * TEST_MS); test_budget_left(&budget);) {
        struct test_team *team = test_team_start(4, wait_for_token, &tokens);
        test_sleep(test_below(&random, TEST_MS));
        for (unsigned index = 0; index < 4; index++) {
            count_call(&tokens);
            lull_engine_notify_one(engine);
            test_random_pause(&random);
        }
        test_team_join(team);
    }
    assert_int_equal(tokens, 0);
}

static void a_source_added_during_a_sleep_is_served(void **state)
{
    (void)state;
    for (unsigned kind = 0; kind < QUEUE_KINDS; kind++) {
        struct queue queue = {.kind = (enum queue_kind)kind, .pushed = kind % 2};
        struct test_team *team = start_waiters(2, &queue.handled);
        test_team_await_sleep(team);
        queue_add(&queue);
        if (kind % 2 == 0) {
            test_team_await_sleep(team);
            queue_push(&queue);
        }
        test_team_join(team);
        lull_source_remove(queue.source);
        assert_int_equal(queue.handled, 1);
    }
}

static atomic_uint signalled;

static void set_and_notify(int signal)
{
    (void)signal;
    int saved = errno;
    count_call(&signalled);
    lull_engine_notify(engine);
    CHECK(errno == saved);
}

static void wait_for_signals(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    progress_to(&signalled, 40);
}

static void signals_end_no_wait_and_their_handlers_may_notify(void **state)
{
    (void)state;
    atomic_store(&signalled, 0);
    test_on_signal(set_and_notify);
    struct test_team *team = test_team_start(3, wait_for_signals, NULL);
    while (atomic_load(&signalled) < 40) {
        test_team_signal(team);
        test_sleep(300 * TEST_US);
    }
    test_team_join(team);
}

int main(void)
{
    const struct CMUnitTest everywhere[] = {ENGINE_TEST(several_kinds_at_once)};
    const struct CMUnitTest with_sleepers[] = {
        ENGINE_TEST(one_waiter),
        ENGINE_TEST(several_waiters),
        ENGINE_TEST(sources_with_pending),
        ENGINE_TEST(low_priority_sources),
        ENGINE_TEST(sources_that_unlock_early),
        ENGINE_TEST(unserialized_sources),
        ENGINE_TEST(many_waiters_and_kinds_at_once),
        ENGINE_TEST(beside_a_thread_that_takes_the_locks),
        ENGINE_TEST(beside_a_thread_that_polls_and_leaves),
        ENGINE_TEST(beside_a_thread_that_times_out_and_leaves),
        ENGINE_TEST(beside_sources_that_come_and_go),
        ENGINE_TEST(notify_reaches_every_waiter),
        ENGINE_TEST(each_notify_one_wakes_another_waiter),
        ENGINE_TEST(a_source_added_during_a_sleep_is_served),
        ENGINE_TEST(signals_end_no_wait_and_their_handlers_may_notify),
    };
    return TEST_RUN_UNDER("auto sleep yield spin", everywhere) +
           TEST_RUN_UNDER("auto sleep", with_sleepers);
}
