/* The stream of messages that the adapter tests send. */
#include "stream.h"

#include <lull/counters.h>

#include <string.h>
#include <time.h>

enum {
    MAX_MESSAGES = 8192,
    /* Longer than the longest sleep of a backed-off poll. */
    IDLE_MS = 30,
    IDLE_TRIES = 100
};

struct stream stream;

static atomic_bool seen[MAX_MESSAGES];
static atomic_uint_fast64_t target;
static pthread_t waiters[STREAM_WAITERS];
static unsigned waiter_count;
/* Plain, so that ThreadSanitizer checks the lock too. */
static uint64_t next_in_order;

static void on_release(void *arg)
{
    CHECK(arg == &stream);
    CHECK(atomic_exchange(&stream.added, false));
    atomic_fetch_add(&stream.releases, 1);
}

void stream_open(bool thread_safe)
{
    memset(&stream, 0, sizeof stream);
    memset(seen, 0, sizeof seen);
    next_in_order = 0;
    atomic_store(&target, UINT64_MAX);
    assert_int_equal(lull_engine_create(NULL, &stream.engine), 0);
    driver_open(thread_safe);
}

void stream_add(unsigned flags, unsigned batch)
{
    struct driver_options options = {flags, batch, on_release, &stream};
    atomic_store(&stream.added, true);
    CHECK(driver_add(stream.engine, &options, &stream.source) == 0);
}

void stream_close(void)
{
    stream_set_target(0);
    lull_engine_notify(stream.engine);
    stream_join_waiters();
    assert_int_equal(lull_progress_thread_stop(stream.engine), 0);
    lull_engine_destroy(stream.engine);
    assert_false(atomic_load(&stream.added));
    driver_close();
    assert_int_equal(atomic_load(&stream.handled), stream.sent);
    for (uint64_t id = 0; id < stream.sent; id++)
        assert_true(atomic_load(&seen[id]));
}

void stream_handle(lull_source *source, const uint64_t *ids, size_t count)
{
    if (count == 0)
        return;
    if (stream.before_handling != NULL)
        stream.before_handling(source, ids[0]);
    for (size_t i = 0; i < count; i++) {
        CHECK(ids[i] < MAX_MESSAGES);
        CHECK(!atomic_exchange_explicit(&seen[ids[i]], true, memory_order_relaxed));
        if (stream.ordered)
            CHECK(ids[i] == next_in_order++);
    }
    if (count > atomic_load_explicit(&stream.largest_batch, memory_order_relaxed))
        atomic_store_explicit(&stream.largest_batch, count, memory_order_relaxed);
    CHECK(atomic_load(&stream.added));
    atomic_fetch_add_explicit(&stream.handled, count, memory_order_release);
}

void stream_handle_failure(void)
{
    atomic_fetch_add(&stream.failures, 1);
}

static bool target_reached(void *arg)
{
    (void)arg;
    return atomic_load(&stream.handled) >= atomic_load(&target);
}

static void *wait_for_target(void *arg)
{
    CHECK(lull_progress_until(stream.engine, target_reached, NULL, LULL_FOREVER) == 0);
    return arg;
}

void stream_start_waiters(unsigned count)
{
    for (waiter_count = 0; waiter_count < count; waiter_count++)
        waiters[waiter_count] = test_thread_start(wait_for_target, NULL);
}

void stream_set_target(uint64_t count)
{
    atomic_store(&target, count);
}

void stream_join_waiters(void)
{
    while (waiter_count > 0)
        test_thread_join(waiters[--waiter_count]);
}

struct condition {
    lull_ready_fn ready;
    void *arg;
};

static bool advance_and_check(void *arg)
{
    const struct condition *condition = arg;
    driver_advance();
    return condition->ready(condition->arg);
}

void stream_await(lull_ready_fn ready, void *arg)
{
    struct condition condition = {ready, arg};
    CHECK(lull_poll_until(advance_and_check, &condition, LULL_FOREVER) == 0);
}

static bool has_handled(void *count)
{
    return atomic_load(&stream.handled) >= *(const uint64_t *)count;
}

void stream_await_handled(uint64_t count)
{
    stream_await(has_handled, &count);
}

static bool try_send(void *arg)
{
    (void)arg;
    return stream.sent - atomic_load(&stream.handled) < DRIVER_WINDOW && driver_send(stream.sent);
}

void stream_send(uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        stream_await(try_send, NULL);
        stream.sent++;
    }
}

void stream_send_paced(uint64_t count, uint64_t seed)
{
    for (uint64_t i = 0; i < count; i++) {
        test_random_pause(&seed);
        stream_send(1);
        /* A later message would make up for a lost wake-up. */
        if (test_below(&seed, 3) == 0)
            stream_await_handled(stream.sent);
    }
    stream_await_handled(stream.sent);
}

static uint64_t activity(void)
{
    return lull_counter_read(LULL_COUNTER_SLEEPS) + lull_counter_read(LULL_COUNTER_YIELDS) +
           lull_counter_read(LULL_COUNTER_SPIN_NS) +
           lull_source_counter_read(stream.source, LULL_SOURCE_POLLS);
}

bool stream_becomes_idle(void)
{
    const struct timespec rest = {.tv_nsec = IDLE_MS * TEST_MS};
    for (unsigned i = 0; i < IDLE_TRIES; i++) {
        driver_advance();
        uint64_t before = activity();
        nanosleep(&rest, NULL);
        if (activity() == before)
            return true;
    }
    return false;
}

void assert_refused(int status, int error, const char *words)
{
    assert_int_equal(status, error);
    if (strstr(lull_last_error(), words) == NULL)
        fail_msg("\"%s\" does not say \"%s\"", lull_last_error(), words);
}
