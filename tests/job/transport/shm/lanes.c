/*
 * Lanes in real jobs. A slow machine would never look busy enough to get one, so the senders here
 * ask for theirs by sampling in a tight loop.
 */
#include "job/transport/shm/lane_writer.h"

#include "job/fixture.h"
#include "support/kernel.h"

#include <errno.h>

enum {
    THREADS = 3,
    MAX_RANKS = 7,
    ECHO = 2,
    PRIMERS = 8
};

static struct tally {
    _Atomic uint64_t count;
    _Atomic uint64_t sum;
} sent[MAX_RANKS], handled;

static uint64_t digest(unsigned handler, const void *data, size_t size)
{
    uint64_t value = handler * 64 + size;
    for (size_t index = 0; index < size; index++) {
        value = value * 1000003 + ((const unsigned char *)data)[index];
    }
    return value;
}

static void record(struct tally *tally, unsigned handler, const void *data, size_t size)
{
    atomic_fetch_add(&tally->sum, digest(handler, data, size));
    atomic_fetch_add(&tally->count, 1);
}

static void handle_first(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    CHECK((uintptr_t)message->data % 8 == 0);
    record(&handled, 0, message->data, message->size);
    atomic_fetch_add(&received, 1);
}

static void handle_second(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    record(&handled, 1, message->data, message->size);
    atomic_fetch_add(&received, 1);
}

static void echo(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    record(&sent[message->rank], 0, message->data, message->size);
    CHECK(lull_reply(message, 0, message->data, message->size, 0) == 0);
}

static void ask_for_lane(int rank)
{
    for (int sample = 0; sample < 64; sample++) {
        lull_lanes_sample(job, rank, 0);
    }
}

static bool has_lane(int rank)
{
    const struct lull_lane_writer *writer = lull_lane_find(&job->rings, rank);
    return writer != NULL && lull_lane_is_open(writer);
}

static void send_recorded(int rank, unsigned handler, const void *data, size_t size)
{
    if (handler != ECHO) {
        record(&sent[rank], handler, data, size);
    }
    send_bytes(rank, handler, data, size, 0);
}

/* Checks that each rank has handled exactly what was sent to it. */
static void check_tallies(void)
{
    quiesce();
    const uint64_t count = handled.count;
    const uint64_t sum = handled.sum;
    uint64_t totals[2 * MAX_RANKS];
    for (size_t rank = 0; rank < MAX_RANKS; rank++) {
        totals[2 * rank] = sent[rank].count;
        totals[2 * rank + 1] = sent[rank].sum;
    }
    CHECK(lull_job_allreduce(job, totals, totals, TEST_COUNT(totals), LULL_UINT64, LULL_SUM,
                             LULL_FOREVER) == 0);
    CHECK(totals[2 * (size_t)my_rank] == count);
    CHECK(totals[2 * (size_t)my_rank + 1] == sum);
}

static void send_at_random(void *arg, unsigned index)
{
    uint64_t random = test_seed(*(unsigned *)arg * 100 + (unsigned)my_rank * THREADS + index);
    for (struct test_budget budget = test_budget(40 * TEST_MS); test_budget_left(&budget);) {
        int rank = (int)test_below(&random, (uint64_t)job_size);
        ask_for_lane(rank);
        test_random_pause(&random);
        ask_for_lane(rank);
        for (int run = 0; run < 8; run++) {
            unsigned handler = (unsigned)test_below(&random, 3);
            size_t size = test_below(&random, 2) ? 8 : test_below(&random, 60);
            for (uint64_t left = test_below(&random, 300) >> test_below(&random, 8); left > 0;
                 left--) {
                uint64_t words[8] = {test_random(&random), left, left, 3, 4, left, 6, 7};
                send_recorded(rank, handler, words, size);
            }
        }
    }
}

/* New threads take over the lanes of those that have exited, and receivers sleep in between. */
static void send_from_many_threads(void)
{
    CHECK(my_rank % 2 != 0 || lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    for (unsigned generation = 0; generation < 4; generation++) {
        test_team_run(THREADS, send_at_random, &generation);
        check_tallies();
    }
}

static void run_job(int ranks, void (*run)(void))
{
    run_plan(
        (struct plan){.ranks = ranks, .run = run, .handlers = {handle_first, handle_second, echo}});
}

static void every_message_arrives_once_while_lanes_open_and_close(void **state)
{
    (void)state;
    run_job(1, send_from_many_threads);
    run_job(2, send_from_many_threads);
    run_job(MAX_RANKS, send_from_many_threads);
}

/*
 * Rank 0 gets a lane to rank 1, which polls meanwhile. The lane then takes 8-byte messages for the
 * second handler, because it has seen a few of them.
 */
static void open_lane(unsigned step)
{
    while (my_rank == 0 && !has_lane(1)) {
        ask_for_lane(1);
        sched_yield();
    }
    for (uint64_t word = 0; my_rank == 0 && word < PRIMERS; word++) {
        send_recorded(1, 1, &word, sizeof word);
    }
    while (my_rank == 1 && (atomic_load(&shared_counters[0]) < step)) {
        CHECK(lull_progress(lull_job_engine(job)) >= 0);
        sched_yield();
    }
    atomic_fetch_add(&shared_counters[my_rank], 1);
    test_await(&shared_counters[1], step);
}

static void answer_every_message(void)
{
    uint64_t random = test_seed(0);
    for (unsigned round = 1; round <= 30; round++) {
        open_lane(round);
        if (my_rank == 0) {
            /* The receiver may be spinning, closing the lane or asleep. Nothing else wakes it. */
            test_sleep(test_below(&random, 300 * TEST_US) * test_below(&random, 2));
            send_recorded(1, 1, &random, sizeof random);
            test_await(&shared_counters[2], round);
        } else {
            progress_to(&received, round * (PRIMERS + 1));
            atomic_fetch_add(&shared_counters[2], 1);
        }
    }
    check_tallies();
}

static void a_message_wakes_a_receiver_that_had_a_lane_open(void **state)
{
    (void)state;
    run_job(2, answer_every_message);
}

static void answer_without_the_fence(void)
{
    open_lane(1);
    atomic_store(&test_refuse_membarrier, true);
    if (my_rank == 1) {
        progress_to(&received, PRIMERS + 2);
    } else {
        while (has_lane(1)) {
            test_sleep(TEST_MS);
        }
        send_recorded(1, 1, "first  ", 8);
        send_recorded(1, 1, "second ", 8);
        CHECK(lull_lane_find(&job->rings, 1) == NULL);
    }
    check_tallies();
}

static void a_lane_ends_safely_if_membarrier_becomes_forbidden(void **state)
{
    (void)state;
    run_job(2, answer_without_the_fence);
}

static void overfill_the_lane(void)
{
    enum {
        MESSAGES = LULL_LANE_LINES * (LULL_LANE_LINE_BYTES / 8) + 100
    };
    open_lane(1);
    for (uint64_t number = 0; my_rank == 0 && number < MESSAGES; number++) {
        record(&sent[1], 1, &number, sizeof number);
        CHECK(lull_send(job, 1, 1, &number, sizeof number, 0, 0) == 0);
    }
    atomic_fetch_add(&shared_counters[2], 1);
    test_await(&shared_counters[2], 2);
    /* All of them are visible, so every pass finds some. */
    while (my_rank == 1 && atomic_load(&received) < PRIMERS + MESSAGES) {
        CHECK(lull_progress(lull_job_engine(job)) > 0);
    }
    check_tallies();
}

static void a_full_lane_overflows_into_the_ring(void **state)
{
    (void)state;
    run_job(2, overfill_the_lane);
}

static void send_mixed_sizes(void)
{
    open_lane(1);
    for (size_t count = 0; my_rank == 0 && count < 200; count++) {
        send_recorded(1, 0, "messages of changing sizes", count % LULL_LANE_MAX_SIZE);
    }
    CHECK(!has_lane(1));
    atomic_fetch_add(&shared_counters[2], 1);
    test_await(&shared_counters[2], 2);
    check_tallies();
}

static void a_lane_whose_lines_are_not_shared_is_given_up(void **state)
{
    (void)state;
    run_job(2, send_mixed_sizes);
}

static void send_bad_arguments(void)
{
    open_lane(1);
    for (int round = 0; my_rank == 0 && round < 10; round++) {
        CHECK_ERROR(lull_send(job, 1, 9, "12345678", 8, 0, 0), -EINVAL, "handler");
        CHECK_ERROR(lull_send(job, 1, 1, NULL, 8, 0, 0), -EINVAL, "NULL");
        CHECK_ERROR(lull_send(job, 1, 1, "", SIZE_MAX, 0, 0), -EMSGSIZE, "size");
    }
    check_tallies();
}

static void a_lane_refuses_what_the_ring_would(void **state)
{
    (void)state;
    run_job(2, send_bad_arguments);
}

static void poll_until_the_lane_closes(void)
{
    open_lane(1);
    while (my_rank == 0 && has_lane(1)) {
        test_sleep(TEST_MS);
    }
    atomic_fetch_add(&shared_counters[2], my_rank == 0);
    while (atomic_load(&shared_counters[2]) == 0) {
        CHECK(lull_progress(lull_job_engine(job)) >= 0);
    }
}

static void a_rank_that_never_sleeps_closes_an_idle_lane(void **state)
{
    (void)state;
    run_job(2, poll_until_the_lane_closes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_message_arrives_once_while_lanes_open_and_close),
        cmocka_unit_test(a_message_wakes_a_receiver_that_had_a_lane_open),
        cmocka_unit_test(a_lane_ends_safely_if_membarrier_becomes_forbidden),
        cmocka_unit_test(a_full_lane_overflows_into_the_ring),
        cmocka_unit_test(a_lane_whose_lines_are_not_shared_is_given_up),
        cmocka_unit_test(a_lane_refuses_what_the_ring_would),
        cmocka_unit_test(a_rank_that_never_sleeps_closes_an_idle_lane),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
