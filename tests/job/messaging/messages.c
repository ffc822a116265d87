/* Messages of every size and form arrive whole, and once. */
#include "job/fixture.h"

#include <errno.h>
#include <stdlib.h>

enum {
    DENSE_SIZES = 1200
};

/* Tries every small size, and then those near each power of two, where the limits lie. */
static size_t size_after(size_t size)
{
    static const size_t below[] = {65, 64, 63, 17, 16, 1, 0};
    size_t power = 2048;
    while (power < size) {
        power *= 2;
    }
    for (size_t index = 0; size >= DENSE_SIZES && index < TEST_COUNT(below); index++) {
        if (power - below[index] > size) {
            return power - below[index];
        }
    }
    return size + 1;
}

static size_t size_limit;
static atomic_size_t bytes_received;

static void add_up_sizes(lull_job *from, const lull_message *message, void *arg)
{
    CHECK((message->rank + 1) % job_size == my_rank);
    atomic_fetch_add(&bytes_received, message->size);
    check_pattern(from, message, arg);
}

static void send_every_size(void)
{
    unsigned count = 0;
    size_t bytes = 0;
    atomic_store(&bytes_received, 0);
    for (size_t size = 0; size <= size_limit; size = size_after(size), count++) {
        CHECK(send_pattern(next_rank(), 0, size, count % 3 == 0 ? LULL_ORDERED : 0, LULL_FOREVER) ==
              0);
        bytes += size;
    }
    quiesce();
    CHECK(atomic_load(&received) == count && atomic_load(&bytes_received) == bytes);
}

static void every_size_arrives_through_every_queue(void **state)
{
    (void)state;
    unsigned largest_power = getenv("TEST_SLOW") != NULL ? 19 : 23;
    const size_t queues[] = {TINY_QUEUE, 3000, 64 << 10, 0};
    for (size_t index = 0; index < 2 * TEST_COUNT(queues); index++) {
        size_t queue_size = queues[index / 2];
        size_limit = (queue_size == 0 ? (size_t)1 << largest_power : queue_size * 8) + 1;
        run_plan((struct plan){.ranks = 1 + (int)(index % 2),
                               .run = send_every_size,
                               .handlers = {add_up_sizes},
                               .queue_size = queue_size});
    }
}

/* Splits the data into random pieces, some of them empty. Returns the number of pieces. */
static size_t split_randomly(void *data, size_t size, struct iovec *pieces, uint64_t *random)
{
    size_t count = 1 + test_below(random, test_below(random, 8) == 0 ? LULL_MAX_PIECES : 4);
    size_t offset = 0;
    for (size_t index = 0; index < count; index++) {
        size_t length = index + 1 == count
                            ? size - offset
                            : test_below(random, (size - offset) * 2 / (count - index) + 1);
        pieces[index] = (struct iovec){length > 0 ? (char *)data + offset : NULL, length};
        offset += length;
    }
    return count;
}

static atomic_uint completions;
static bool in_async_call;

static void free_when_sent(lull_job *from, int status, void *data)
{
    CHECK(from == job && status == 0 && !in_async_call);
    CHECK(lull_job_barrier(job, LULL_FOREVER) == -EDEADLK);
    free(data);
    atomic_fetch_add(&completions, 1);
}

static void send_in_pieces(void)
{
    enum {
        ROUNDS = 400
    };
    static struct iovec pieces[LULL_MAX_PIECES];
    uint64_t random = test_seed((uint64_t)my_rank);
    atomic_store(&completions, 0);
    CHECK(lull_sendv(job, next_rank(), 0, NULL, 0, 0, LULL_FOREVER) == 0);
    for (unsigned round = 0; round < ROUNDS; round++) {
        size_t size = test_below(&random, (uint64_t)1 << test_below(&random, 16));
        void *data = pattern_create(size, (uint64_t)my_rank);
        size_t count = split_randomly(data, size, pieces, &random);
        if (round % 2 == 0) {
            CHECK(lull_sendv(job, next_rank(), 0, pieces, count, 0, LULL_FOREVER) == 0);
            free(data);
        } else {
            unsigned before = atomic_load(&received);
            in_async_call = true;
            CHECK(lull_send_async(job, next_rank(), 0, pieces, count, 0, free_when_sent, data) ==
                  0);
            in_async_call = false;
            CHECK(atomic_load(&received) == before);
        }
    }
    quiesce();
    CHECK(atomic_load(&received) == ROUNDS + 1 && atomic_load(&completions) == ROUNDS / 2);
}

static void pieces_arrive_as_one_message(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= 3; ranks++) {
        run_plan((struct plan){.ranks = ranks,
                               .run = send_in_pieces,
                               .handlers = {check_pattern},
                               .queue_size = ranks == 3 ? 0 : TINY_QUEUE});
    }
}

static void reply_twice(lull_job *from, const lull_message *message, void *arg)
{
    (void)from;
    (void)arg;
    void *data = pattern_create(message->size, (uint64_t)my_rank);
    CHECK(lull_reply(message, 0, data, message->size, 0) == 0);
    CHECK(lull_reply(message, 0, data, message->size, LULL_ORDERED) == 0);
    free(data);
    CHECK(pattern_matches(message->data, message->size, (uint64_t)message->rank));
}

static void request_with_pauses(void)
{
    uint64_t random = test_seed((uint64_t)my_rank);
    for (struct test_budget budget = test_budget(150 * TEST_MS);
         my_rank % 2 == 0 && test_budget_left(&budget);) {
        test_random_pause(&random);
        size_t size = test_below(&random, test_below(&random, 10) == 0 ? 5000 : 64);
        CHECK(send_pattern(next_rank(), 1, size, 0, LULL_FOREVER) == 0);
        progress_to(&received, 2 * budget.rounds);
        CHECK(atomic_load(&received) == 2 * budget.rounds);
    }
}

static void no_request_or_reply_loses_its_wake_up(void **state)
{
    (void)state;
    for (int ranks = 2; ranks <= 3; ranks++) {
        run_plan((struct plan){.ranks = ranks,
                               .run = request_with_pauses,
                               .handlers = {check_pattern, reply_twice},
                               .queue_size = ranks == 2 ? TINY_QUEUE : 0});
    }
}

static void send_and_call_no_more(void)
{
    const size_t sizes[] = {0, 8, 900, 3000, 100000};
    start_progress_if_networked();
    for (unsigned round = 0; round < TEST_COUNT(sizes); round++) {
        if (my_rank == 0) {
            CHECK(send_pattern(1, 0, sizes[round], 0, LULL_FOREVER) == 0);
            test_await(&shared_counters[0], round + 1);
        } else {
            progress_to(&received, round + 1);
            atomic_fetch_add(&shared_counters[0], 1);
        }
    }
}

static void a_message_needs_no_further_call_by_its_sender(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2,
                           .run = send_and_call_no_more,
                           .handlers = {check_pattern},
                           .queue_size = TINY_QUEUE});
    run_plan((struct plan){.ranks = 2, .run = send_and_call_no_more, .handlers = {check_pattern}});
}

/* The sends are spaced so that none is batched, and there are more than a connection buffers. */
static void flush_and_call_no_more(void)
{
    const unsigned count = test_is_slow() ? 300 : 60000;
    if (my_rank == 0) {
        send_bytes(1, 0, "", 0, 0);
        CHECK(lull_job_flush(job, LULL_FOREVER) == 0);
        for (unsigned sent = 1; sent < count && lull_send(job, 1, 0, "", 0, 0, 0) == 0; sent++) {
            atomic_store(&shared_counters[1], sent);
            for (uint64_t end = lull_now() + 3 * TEST_US; lull_now() < end;) {
            }
        }
        CHECK(send_pattern(1, 0, 100000, 0, 0) == 0 || is_local(1));
        atomic_store(&shared_counters[0], 1);
        CHECK(lull_job_flush(job, LULL_FOREVER) == 0);
        test_await(&shared_counters[0], 2);
    } else {
        progress_to(&received, 1);
        test_await(&shared_counters[0], 1);
        progress_to(&received, atomic_load(&shared_counters[1]) + 1 + !is_local(0));
        atomic_store(&shared_counters[0], 2);
    }
}

static void a_flushed_message_needs_no_further_call_by_its_sender(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = flush_and_call_no_more, .handlers = {check_pattern}});
}

static int fail_once(lull_source *source, void *polls)
{
    (void)source;
    /* Fail on the second pass, since the first may run before the transport has the message. */
    if (atomic_fetch_add((atomic_uint *)polls, 1) != 1) {
        return 0;
    }
    atomic_store(&shared_counters[0], 1);
    return lull_set_error(-EDOM, "the test's source");
}

static void send_beside_a_failing_source(void)
{
    static atomic_uint polls;
    atomic_store(&polls, 0);
    if (my_rank == 1) {
        test_await(&shared_counters[0], 1);
        return;
    }
    const lull_source_options options = {.size = sizeof options, .poll = fail_once, .arg = &polls};
    CHECK(lull_source_add(lull_job_engine(job), &options, NULL) == 0);
    CHECK(send_pattern(1, 0, 200001, 0, LULL_FOREVER) == 0);
    CHECK_ERROR(lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER), -EDOM,
                "the test's source");
}

static void a_send_that_is_under_way_loses_no_error_of_another_source(void **state)
{
    (void)state;
    run_plan((struct plan){
        .ranks = 2, .run = send_beside_a_failing_source, .handlers = {check_pattern}});
}

static void receive_late(void)
{
    if (my_rank == 0) {
        CHECK(send_pattern(1, 0, 8, 0, LULL_FOREVER) == 0);
        atomic_store(&shared_counters[0], 1);
    } else {
        test_await(&shared_counters[0], 1);
        CHECK(lull_job_rank(job) == 1 && lull_job_size(job) == 2 && lull_job_engine(job) != NULL);
        CHECK(atomic_load(&received) == 0);
        progress_to(&received, 1);
    }
}

static void no_handler_runs_before_the_first_progress(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = receive_late, .handlers = {check_pattern}});
}

static void serve_from_the_progress_thread(void)
{
    if (my_rank == 0) {
        request_with_pauses();
        atomic_store(&shared_counters[0], 1);
    } else {
        CHECK(lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
        test_await(&shared_counters[0], 1);
    }
}

/* Rank 0 sleeps while waiting for room and then in the barrier, and no message wakes it. */
static void wait_beside_the_progress_thread(void)
{
    CHECK(my_rank != 0 || lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    for (unsigned round = 1; round <= 5; round++) {
        if (my_rank == 0) {
            CHECK(send_pattern(1, 0, 4 * TINY_QUEUE, 0, LULL_FOREVER) == 0);
        } else {
            test_sleep(2 * TEST_MS);
            progress_to(&received, round);
            test_sleep(2 * TEST_MS);
        }
        CHECK(lull_job_barrier(job, LULL_FOREVER) == 0);
    }
}

static void run_in_each_poll_mode(void (*run)(void))
{
    const char *modes[] = {"exclusive", "unserialized", NULL};
    for (size_t index = 0; index < TEST_COUNT(modes); index++) {
        test_setenv("LULL_POLL_MODE", modes[index]);
        run_plan((struct plan){.ranks = 2,
                               .run = run,
                               .handlers = {check_pattern, reply_twice},
                               .queue_size = TINY_QUEUE});
    }
}

static void a_progress_thread_hides_no_wake_up_from_the_application(void **state)
{
    (void)state;
    run_in_each_poll_mode(wait_beside_the_progress_thread);
}

static void a_rank_that_computes_answers_on_its_progress_thread(void **state)
{
    (void)state;
    run_in_each_poll_mode(serve_from_the_progress_thread);
}

int main(void)
{
    const struct CMUnitTest sweep[] = {
        cmocka_unit_test(every_size_arrives_through_every_queue),
        cmocka_unit_test(a_flushed_message_needs_no_further_call_by_its_sender)};
    const struct CMUnitTest every_policy[] = {
        cmocka_unit_test(no_request_or_reply_loses_its_wake_up)};
    const struct CMUnitTest also_sleeping[] = {
        cmocka_unit_test(a_send_that_is_under_way_loses_no_error_of_another_source),
        cmocka_unit_test(pieces_arrive_as_one_message),
        cmocka_unit_test(a_message_needs_no_further_call_by_its_sender),
        cmocka_unit_test(no_handler_runs_before_the_first_progress),
        cmocka_unit_test(a_progress_thread_hides_no_wake_up_from_the_application),
        cmocka_unit_test(a_rank_that_computes_answers_on_its_progress_thread),
    };
    return TEST_RUN_UNDER("sleep", sweep) + TEST_RUN_UNDER("auto sleep yield spin", every_policy) +
           TEST_RUN_UNDER("auto sleep", also_sleeping);
}
