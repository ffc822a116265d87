/*
 * Several threads send messages of mixed sizes through one real ring, and handle them in any order.
 * Each keeps few in flight, so the ring is often empty, and its rewinds race with reservations.
 */
#include "support/support.h"

#include <lull/job.h>

#include <stdlib.h>
#include <string.h>

enum {
    SENDERS = 4,
    MIN_REWINDS = 8,
    FIRST_BYTES = 1000
};

struct label {
    uint32_t sender;
    uint32_t number;
    uint32_t size;
    uint32_t ordered_number; /* from 1; 0 if it is not ordered */
};

static struct run {
    lull_job *job;
    size_t queue_size;
    bool must_rewind;
    const void *first_byte; /* of the ring */
    atomic_uint laps;
    _Atomic uint64_t bytes;
    struct sender {
        atomic_uint handled;
        _Atomic uint64_t sum; /* of the numbers handled */
        uint32_t last_ordered;
    } senders[SENDERS];
} run;

static unsigned char fill_byte(const struct label *label)
{
    return (unsigned char)(label->number * SENDERS + label->sender);
}

static void record_first_byte(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    run.first_byte = message->data;
}

static void check(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    const struct label label = *(const struct label *)message->data;
    CHECK(label.sender < SENDERS && label.size == message->size);
    /* If the message's space has been freed too early, a sender overwrites it during this pause. */
    uint64_t random = test_seed(label.number);
    if (label.number % 8 == 0) {
        test_random_pause(&random);
    }
    const unsigned char *rest = (const unsigned char *)message->data + sizeof label;
    size_t length = label.size - sizeof label;
    CHECK(memcmp(message->data, &label, sizeof label) == 0);
    CHECK(length == 0 || (rest[0] == fill_byte(&label) && memcmp(rest, rest + 1, length - 1) == 0));
    struct sender *sender = &run.senders[label.sender];
    CHECK(label.ordered_number == 0 || label.ordered_number == ++sender->last_ordered);
    atomic_fetch_add(&run.laps, message->data == run.first_byte);
    atomic_fetch_add(&sender->sum, label.number);
    atomic_fetch_add(&sender->handled, 1);
}

/* Mixes sizes that fit a slot, a few lines or many, the largest packet, and a fragmented one. */
static uint32_t choose_size(uint64_t *random)
{
    uint64_t kind = test_below(random, 1000);
    size_t limit = kind < 300 ? 64 : kind < 600 ? 1024 : run.queue_size / 128;
    if (kind >= 996 && !run.must_rewind) {
        return (uint32_t)(run.queue_size / 2 + kind % 2);
    }
    return (uint32_t)(sizeof(struct label) + test_below(random, limit));
}

/* Without rewinds, a lap would take nearly all of the ring's bytes. */
static bool has_rewound_enough(void)
{
    return atomic_load(&run.laps) >= MIN_REWINDS + atomic_load(&run.bytes) / 7 * 8 / run.queue_size;
}

static void await_handled(unsigned index, unsigned minimum)
{
    struct test_threshold threshold = {&run.senders[index].handled, minimum};
    CHECK(lull_progress_until(lull_job_engine(run.job), test_threshold_reached, &threshold,
                              LULL_FOREVER) == 0);
}

static void send_mixed_sizes(void *arg, unsigned index)
{
    (void)arg;
    uint64_t random = test_seed(index);
    struct label *label = test_allocate(run.queue_size);
    uint32_t count = 0;
    uint32_t ordered = 0;
    struct test_budget budget = test_budget(300 * TEST_MS);
    while (test_budget_left(&budget) || (run.must_rewind && !has_rewound_enough())) {
        bool in_order = test_below(&random, 8) == 0;
        *label = (struct label){index, ++count, choose_size(&random), in_order ? ++ordered : 0};
        memset(label + 1, fill_byte(label), label->size - sizeof *label);
        atomic_fetch_add(&run.bytes, label->size);
        CHECK(lull_send(run.job, 0, 0, label, label->size, in_order ? LULL_ORDERED : 0,
                        LULL_FOREVER) == 0);
        if (test_below(&random, 4) != 0) {
            await_handled(index, count);
        }
    }
    await_handled(index, count);
    CHECK(atomic_load(&run.senders[index].handled) == count);
    CHECK(atomic_load(&run.senders[index].sum) == (uint64_t)count * (count + 1) / 2);
    free(label);
}

static void stream_through(size_t queue_size, bool must_rewind)
{
    static const lull_handler_fn handlers[] = {check, record_first_byte};
    static const char first[FIRST_BYTES];
    run = (struct run){.queue_size = queue_size, .must_rewind = must_rewind};
    const lull_job_options options = {.size = sizeof options,
                                      .handlers = handlers,
                                      .handler_count = TEST_COUNT(handlers),
                                      .queue_size = queue_size};
    assert_int_equal(lull_job_join(&options, LULL_FOREVER, &run.job), 0);
    assert_int_equal(lull_send(run.job, 0, 1, first, sizeof first, 0, LULL_FOREVER), 0);
    assert_int_equal(lull_job_quiesce(run.job, LULL_FOREVER), 0);
    test_team_run(SENDERS, send_mixed_sizes, NULL);
    assert_int_equal(lull_job_leave(run.job, LULL_FOREVER), 0);
}

static void rewinds_lose_and_corrupt_nothing(void **state)
{
    (void)state;
    stream_through((size_t)16 << 20, true);
    stream_through((size_t)4 << 20, false);
}

static void small_rings_that_also_wrap_lose_and_corrupt_nothing(void **state)
{
    (void)state;
    stream_through((size_t)512 << 10, false);
    stream_through((size_t)64 << 10, false);
}

/* How far into the ring messages of one size get, if each is handled before the next is sent. */
static size_t ring_bytes_used(size_t size)
{
    static const lull_handler_fn handlers[] = {record_first_byte};
    static const char data[8192];
    const lull_job_options options = {
        .size = sizeof options, .handlers = handlers, .handler_count = 1};
    lull_job *job = NULL;
    assert_int_equal(lull_job_join(&options, LULL_FOREVER, &job), 0);
    uintptr_t lowest = UINTPTR_MAX;
    uintptr_t highest = 0;
    for (size_t sent = 0; sent < (size_t)5 << 20; sent += size) {
        assert_int_equal(lull_send(job, 0, 0, data, size, 0, LULL_FOREVER), 0);
        assert_int_equal(lull_progress(lull_job_engine(job)), 1);
        uintptr_t place = (uintptr_t)run.first_byte;
        lowest = place < lowest ? place : lowest;
        highest = place > highest ? place : highest;
    }
    assert_int_equal(lull_job_leave(job, LULL_FOREVER), 0);
    return highest + size - lowest;
}

static void light_traffic_keeps_to_the_start_of_the_ring(void **state)
{
    (void)state;
    assert_int_equal(ring_bytes_used(1024), 256 << 10);
    assert_int_equal(ring_bytes_used(8192), 2 << 20);
}

/* Sends the next message while its own is in the ring. The backlog is too small to take it. */
static void forward(lull_job *job, const lull_message *message, void *arg)
{
    (void)arg;
    if (atomic_fetch_add(&run.bytes, message->size) < 4 * run.queue_size) {
        CHECK(lull_send(job, 0, 0, message->data, message->size, 0, 0) == 0);
    }
}

static void a_rewind_never_makes_a_nearly_empty_ring_full(void **state)
{
    (void)state;
    static const lull_handler_fn handlers[] = {forward};
    static const char data[3000];
    for (size_t queue_size = 64 << 10; queue_size <= 4 << 20; queue_size *= 2) {
        run = (struct run){.queue_size = queue_size};
        const lull_job_options options = {.size = sizeof options,
                                          .handlers = handlers,
                                          .handler_count = 1,
                                          .queue_size = queue_size,
                                          .backlog_size = 1024};
        assert_int_equal(lull_job_join(&options, LULL_FOREVER, &run.job), 0);
        assert_int_equal(lull_send(run.job, 0, 0, data, sizeof data, 0, LULL_FOREVER), 0);
        assert_int_equal(lull_job_leave(run.job, LULL_FOREVER), 0);
        assert_true(atomic_load(&run.bytes) > 4 * queue_size);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rewinds_lose_and_corrupt_nothing),
        cmocka_unit_test(small_rings_that_also_wrap_lose_and_corrupt_nothing),
        cmocka_unit_test(light_traffic_keeps_to_the_start_of_the_ring),
        cmocka_unit_test(a_rewind_never_makes_a_nearly_empty_ring_full),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
