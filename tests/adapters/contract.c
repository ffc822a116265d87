/* What lull/adapter.h promises of every adapter, run on whichever driver the program links. */
#include "stream.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <time.h>

enum {
    UNSERIALIZED = LULL_SOURCE_THREAD_SAFE | LULL_SOURCE_UNSERIALIZED,
    /* In 100 ms a backed-off poll makes some hundreds, and a spinning one many thousands. */
    MAX_IDLE_POLLS = 2000
};

static struct driver_traits adapter;

struct config {
    unsigned flags;
    unsigned waiters;
    bool progress_thread;
    bool unlocks;
};

static void unlock_some(lull_source *source, uint64_t first_id)
{
    uint64_t seed = test_seed(first_id);
    if (test_below(&seed, 4) != 0)
        lull_source_unlock(source);
    test_random_pause(&seed);
}

static void start(const struct config *config)
{
    stream_open(config->flags & LULL_SOURCE_THREAD_SAFE);
    stream.ordered = !config->unlocks && !(config->flags & LULL_SOURCE_UNSERIALIZED);
    stream.before_handling = config->unlocks ? unlock_some : NULL;
    stream_add(config->flags, 0);
    /* Later it may be false, since making a connection wakes the engine with no completion. */
    assert_int_equal(lull_source_signals(stream.source), adapter.signals);
    if (config->progress_thread)
        assert_int_equal(lull_progress_thread_start(stream.engine, NULL), 0);
    stream_start_waiters(config->waiters);
}

static void handles_each_message_once(void **state)
{
    start(*state);
    stream_set_target(STREAM_MESSAGES);
    stream_send_paced(STREAM_MESSAGES, test_seed(1));
    stream_join_waiters();
    stream_close();
}

static void assert_backs_off(void)
{
    const struct timespec while_idle = {.tv_nsec = 100 * TEST_MS};
    nanosleep(&while_idle, NULL);
    uint64_t began = lull_now();
    uint64_t polls = lull_source_counter_read(stream.source, LULL_SOURCE_POLLS);
    nanosleep(&while_idle, NULL);
    polls = lull_source_counter_read(stream.source, LULL_SOURCE_POLLS) - polls;
    assert_in_range(polls, 0, MAX_IDLE_POLLS * (lull_now() - began) / (100 * TEST_MS));
}

static void is_idle_after_traffic(void **state)
{
    start(*state);
    stream_send_paced(STREAM_MESSAGES / 5, test_seed(2));
    if (adapter.signals && !adapter.may_signal_spuriously)
        assert_true(stream_becomes_idle());
    else
        assert_backs_off();
    stream_send_paced(1, 0);
    stream_close();
}

static bool send_failing(void *arg)
{
    (void)arg;
    return driver_send_failing();
}

static bool has_failed(void *count)
{
    return atomic_load(&stream.failures) == *(const unsigned *)count;
}

static void post_failing_receive(void)
{
    assert_int_equal(lull_source_lock(stream.source, LULL_FOREVER), 0);
    driver_post_failing_receive();
    lull_source_unlock(stream.source);
}

static void reports_a_failure_and_goes_on(void **state)
{
    start(*state);
    stream_send_paced(20, test_seed(3));
    post_failing_receive();
    stream_await(send_failing, NULL);
    stream_send_paced(20, test_seed(4));
    stream_await(has_failed, &(unsigned){1});
    stream_close();
    assert_int_equal(atomic_load(&stream.failures), 1);
}

/* The message arrives first, so posting the receive is what produces the completion. */
static void a_post_under_the_lock_reaches_a_sleeper(void **state)
{
    start(*state);
    stream_await(send_failing, NULL);
    stream_send_paced(1, 0);
    if (adapter.signals && !adapter.may_signal_spuriously)
        assert_true(stream_becomes_idle());
    post_failing_receive();
    stream_await(has_failed, &(unsigned){1});
    stream_close();
}

static atomic_bool first_is_running;

/* The first message's handler ends only once the second has been handled. */
static void wait_for_second_message(lull_source *source, uint64_t first_id)
{
    if (first_id != 0)
        return;
    lull_source_unlock(source);
    atomic_store(&first_is_running, true);
    while (atomic_load(&stream.handled) == 0)
        sched_yield();
}

static bool is_set(void *flag)
{
    return atomic_load((atomic_bool *)flag);
}

static void handlers_overlap_after_an_unlock(void **state)
{
    (void)state;
    stream_open(false);
    stream.before_handling = wait_for_second_message;
    stream_add(LULL_SOURCE_SERIALIZED, 0);
    stream_start_waiters(2);
    stream_send(1);
    stream_await(is_set, &first_is_running);
    stream_send(1);
    stream_await_handled(2);
    stream_close();
}

static void *send_stream(void *done)
{
    stream_send_paced(STREAM_MESSAGES, test_seed(5));
    atomic_store((atomic_bool *)done, true);
    return NULL;
}

static bool has_progressed(void *handled)
{
    uint64_t now = atomic_load(&stream.handled);
    return now > *(const uint64_t *)handled || now == STREAM_MESSAGES;
}

/* stream_handle() fails if it runs after a release. */
static void survives_teardown_under_traffic(void **state)
{
    const struct config *config = *state;
    start(config);
    atomic_bool done = false;
    pthread_t sender = test_thread_start(send_stream, &done);
    uint64_t seed = test_seed(6);
    for (unsigned removals = 1; !atomic_load(&done); removals++) {
        uint64_t handled = atomic_load(&stream.handled);
        assert_int_equal(lull_poll_until(has_progressed, &handled, LULL_FOREVER), 0);
        lull_source_remove(stream.source);
        assert_int_equal(atomic_load(&stream.releases), removals);
        test_random_pause(&seed);
        stream_add(config->flags, 0);
        if (config->progress_thread && test_below(&seed, 4) == 0) {
            assert_int_equal(lull_progress_thread_stop(stream.engine), 0);
            assert_int_equal(lull_progress_thread_start(stream.engine, NULL), 0);
        }
    }
    test_thread_join(sender);
    stream_close();
}

static void remove_self(lull_source *source, uint64_t first_id)
{
    if (first_id == 0)
        lull_source_remove(source);
}

static bool is_released(void *arg)
{
    (void)arg;
    return !atomic_load(&stream.added);
}

static void a_handler_can_remove_its_source(void **state)
{
    (void)state;
    stream_open(false);
    stream.before_handling = remove_self;
    stream_add(0, 0);
    stream_start_waiters(STREAM_WAITERS);
    stream_send(1);
    stream_await(is_released, NULL);
    stream_send(5);
    stream_add(0, 0);
    stream_await_handled(6);
    stream_close();
    assert_int_equal(atomic_load(&stream.releases), 2);
}

static void works_in_a_poll_loop(void **state)
{
    (void)state;
    stream_open(false);
    stream.ordered = true;
    stream_add(0, 0);
    atomic_bool done = false;
    pthread_t sender = test_thread_start(send_stream, &done);
    struct pollfd engine = {.fd = lull_engine_fd(stream.engine), .events = POLLIN};
    while (atomic_load(&stream.handled) < STREAM_MESSAGES) {
        int timeout_ms = 0;
        assert_int_equal(lull_engine_prepare(stream.engine, &timeout_ms), 0);
        if (atomic_load(&stream.handled) < STREAM_MESSAGES)
            assert_true(poll(&engine, 1, timeout_ms) >= 0 || errno == EINTR);
        assert_true(lull_engine_dispatch(stream.engine) >= 0);
    }
    test_thread_join(sender);
    stream_close();
}

static void keeps_batches_to_their_size(void **state)
{
    (void)state;
    stream_open(false);
    stream_add(LULL_SOURCE_SERIALIZED, 3);
    stream_start_waiters(1);
    stream_send_paced(1, 0);
    while (atomic_load(&stream.largest_batch) < 3) {
        assert_int_equal(lull_source_lock(stream.source, LULL_FOREVER), 0);
        stream_send(DRIVER_WINDOW / 2);
        lull_source_unlock(stream.source);
        stream_await_handled(stream.sent);
    }
    stream_close();
    assert_int_equal(atomic_load(&stream.largest_batch), 3);
}

static void never_released(void *arg)
{
    (void)arg;
    fail();
}

static int add_with(lull_engine *engine, unsigned flags, unsigned batch)
{
    return driver_add(engine, &(struct driver_options){flags, batch, never_released, NULL}, NULL);
}

static void refuses_bad_options(void **state)
{
    (void)state;
    stream_open(false);
    assert_refused(add_with(NULL, 0, 0), -EINVAL, "driver: the engine is NULL");
    assert_refused(add_with(stream.engine, LULL_SOURCE_NOTIFIED, 0), -EINVAL, "flags 0x2");
    assert_refused(add_with(stream.engine, LULL_SOURCE_UNSERIALIZED, 0), -EINVAL, "THREAD_SAFE");
    if (adapter.takes_batch)
        assert_refused(add_with(stream.engine, 0, LULL_MAX_BATCH + 1), -EINVAL, "at most 64");

    stream_add(0, adapter.takes_batch ? LULL_MAX_BATCH : 0);
    stream_start_waiters(1);
    stream_send_paced(3, 0);
    stream_close();
}

#define WITH_CONFIG(test, config)                                                                  \
    {                                                                                              \
        .name = #test ", " #config, .test_func = (test), .initial_state = &(config)                \
    }

int driver_run_tests(struct driver_traits traits)
{
    struct config serialized = {LULL_SOURCE_SERIALIZED, STREAM_WAITERS, false, false};
    struct config unlocking = {LULL_SOURCE_SERIALIZED, STREAM_WAITERS, false, true};
    struct config unserialized = {UNSERIALIZED, STREAM_WAITERS, false, true};
    struct config low_priority = {LULL_SOURCE_LOW_PRIORITY, STREAM_WAITERS, false, true};
    struct config thread_alone = {LULL_SOURCE_SERIALIZED, 0, true, false};
    struct config thread_serialized = {LULL_SOURCE_SERIALIZED, STREAM_WAITERS, true, false};
    struct config thread_exclusive = {LULL_SOURCE_EXCLUSIVE, STREAM_WAITERS, true, false};
    struct config thread_unserialized = {UNSERIALIZED, STREAM_WAITERS, true, true};
    const struct CMUnitTest tests[] = {
        WITH_CONFIG(handles_each_message_once, serialized),
        WITH_CONFIG(handles_each_message_once, unlocking),
        WITH_CONFIG(handles_each_message_once, unserialized),
        WITH_CONFIG(handles_each_message_once, low_priority),
        WITH_CONFIG(handles_each_message_once, thread_alone),
        WITH_CONFIG(handles_each_message_once, thread_serialized),
        WITH_CONFIG(handles_each_message_once, thread_exclusive),
        WITH_CONFIG(handles_each_message_once, thread_unserialized),
        WITH_CONFIG(is_idle_after_traffic, serialized),
        WITH_CONFIG(is_idle_after_traffic, thread_alone),
        WITH_CONFIG(is_idle_after_traffic, thread_serialized),
        WITH_CONFIG(reports_a_failure_and_goes_on, serialized),
        WITH_CONFIG(reports_a_failure_and_goes_on, thread_unserialized),
        WITH_CONFIG(a_post_under_the_lock_reaches_a_sleeper, serialized),
        WITH_CONFIG(a_post_under_the_lock_reaches_a_sleeper, thread_exclusive),
        WITH_CONFIG(survives_teardown_under_traffic, unlocking),
        WITH_CONFIG(survives_teardown_under_traffic, thread_exclusive),
        WITH_CONFIG(survives_teardown_under_traffic, thread_unserialized),
        cmocka_unit_test(handlers_overlap_after_an_unlock),
        cmocka_unit_test(a_handler_can_remove_its_source),
        cmocka_unit_test(works_in_a_poll_loop),
        cmocka_unit_test(refuses_bad_options),
    };
    const struct CMUnitTest batches[] = {cmocka_unit_test(keeps_batches_to_their_size)};
    adapter = traits;
    return cmocka_run_group_tests_name("every adapter", tests, NULL, NULL) +
           (adapter.takes_batch ? cmocka_run_group_tests_name("batches", batches, NULL, NULL) : 0);
}
