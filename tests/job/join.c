/* Joining and joining again, and the calls that a job refuses. */
#include "job/fixture.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const lull_handler_fn handlers[] = {check_pattern, NULL, check_pattern};

static void join_with_defaults(void)
{
    join((lull_job_options){
        .handlers = handlers, .handler_count = TEST_COUNT(handlers), .arg = &received});
}

static void be_a_job_of_one(void *arg)
{
    (void)arg;
    CHECK(lull_job_join(NULL, 0, &job) == 0);
    CHECK(lull_job_barrier(job, 0) == 0 && lull_job_leave(job, LULL_FOREVER) == 0);
    join_with_defaults();
    CHECK(my_rank == 0 && job_size == 1);
    CHECK(lull_send(job, 0, 2, NULL, 0, 0, 0) == 0);
    leave();
    CHECK(atomic_load(&received) == 1);
}

static void without_a_launcher_a_program_is_a_job_of_one(void **state)
{
    (void)state;
    test_in_child(be_a_job_of_one, NULL);
}

static void join_again_and_again(int rank)
{
    uint64_t random = test_seed((uint64_t)rank);
    unsigned descriptors = test_count_entries("/proc/self/fd");
    for (unsigned round = 1; round <= 12; round++) {
        test_sleep(test_below(&random, 2) * test_below(&random, 3 * TEST_MS));
        join_with_defaults();
        CHECK(my_rank == rank && send_pattern(next_rank(), 0, round, 0, LULL_FOREVER) == 0);
        leave();
        CHECK(atomic_load(&received) == round);
    }
    CHECK(test_count_entries("/proc/self/fd") == descriptors);
}

static void join_twice_at_once(int rank)
{
    join_with_defaults();
    lull_job *first = job;
    CHECK(send_pattern(next_rank(), 0, 8, 0, LULL_FOREVER) == 0);
    /* The send may have made progress on the first job, but no call on the second job may. */
    unsigned before = atomic_load(&received);
    join_with_defaults();
    CHECK(my_rank == rank && job != first);
    leave();
    CHECK(atomic_load(&received) == before);
    job = first;
    leave();
    CHECK(atomic_load(&received) == 1);
}

static void the_nth_joins_meet(void **state)
{
    (void)state;
    run_ranks(4, join_again_and_again);
    run_ranks(3, join_twice_at_once);
}

static int absent_rank;

static void join_without_one(int rank)
{
    if (rank != absent_rank) {
        unsigned descriptors = test_count_entries("/proc/self/fd");
        uint64_t deadline = lull_now() + 20 * TEST_MS;
        CHECK_ERROR(lull_job_join(NULL, deadline, &job), -ETIMEDOUT, "rank");
        CHECK(lull_now() >= deadline && test_count_entries("/proc/self/fd") == descriptors);
    }
}

static void a_join_times_out_when_a_rank_is_missing(void **state)
{
    (void)state;
    for (absent_rank = 0; absent_rank < 2; absent_rank++) {
        run_ranks(2, join_without_one);
    }
}

static void check_refused(lull_job_options options, int error, const char *word)
{
    options.size = options.size != 0 ? options.size : sizeof options;
    CHECK_ERROR(lull_job_join(&options, LULL_FOREVER, &job), error, word);
}

static void join_with_bad_options(void *arg)
{
    (void)arg;
    check_refused((lull_job_options){.size = 3}, -EINVAL, "lull_job_options");
    check_refused((lull_job_options){.handler_count = 1}, -EINVAL, "handler");
    check_refused((lull_job_options){.handlers = handlers, .handler_count = LULL_MAX_HANDLERS + 1},
                  -EINVAL, "4096");
    check_refused((lull_job_options){.queue_size = TINY_QUEUE - 1}, -EINVAL, "queue");
    check_refused((lull_job_options){.queue_size = ((size_t)1 << 30) + 1}, -EINVAL, "queue");
    check_refused((lull_job_options){.queue_size = SIZE_MAX}, -EINVAL, "queue");
    check_refused((lull_job_options){.segment_size = SIZE_MAX}, -EINVAL, "segment_size");
    check_refused((lull_job_options){.silence_ns = TEST_MS}, -EINVAL, "silence_ns");

    struct {
        lull_job_options known;
        size_t newer;
    } options = {.known = {.size = sizeof options}, .newer = 1};
    CHECK_ERROR(lull_job_join(&options.known, LULL_FOREVER, &job), -E2BIG, "lull_job_options");
    options.known =
        (lull_job_options){.size = offsetof(lull_job_options, queue_size), .queue_size = 1};
    CHECK(lull_job_join(&options.known, LULL_FOREVER, &job) == 0);
    leave();

    test_setenv("LULL_QUEUE_SIZE", "big");
    check_refused((lull_job_options){0}, -EINVAL, "LULL_QUEUE_SIZE");
}

static void bad_options_are_refused(void **state)
{
    (void)state;
    test_in_child(join_with_bad_options, NULL);
}

static void never_sent(lull_job *from, int status, void *arg)
{
    (void)from;
    (void)status;
    CHECK(arg != NULL);
}

static void check_send_refused(int rank, unsigned handler, size_t size, unsigned flags, int error,
                               const char *word)
{
    static char byte;
    const struct iovec halves[] = {{&byte, size / 2}, {&byte, size - size / 2}};
    CHECK_ERROR(lull_send(job, rank, handler, &byte, size, flags, LULL_FOREVER), error, word);
    CHECK_ERROR(lull_sendv(job, rank, handler, halves, 2, flags, LULL_FOREVER), error, word);
    CHECK_ERROR(lull_send_async(job, rank, handler, halves, 2, flags, never_sent, NULL), error,
                word);
}

static void send_badly(int rank)
{
    static struct iovec pieces[LULL_MAX_PIECES + 1];
    join_with_defaults();
    int other = 1 - rank;
    check_send_refused(-1, 0, 1, 0, -EINVAL, "rank");
    check_send_refused(2, 0, 1, 0, -EINVAL, "rank");
    check_send_refused(INT_MIN, 0, 1, 0, -EINVAL, "rank");
    check_send_refused(other, 3, 1, 0, -EINVAL, "handler");
    check_send_refused(other, UINT_MAX, 1, 0, -EINVAL, "handler");
    check_send_refused(other, 0, 1, 2, -EINVAL, "flag");
    check_send_refused(other, 0, LULL_MAX_MESSAGE_SIZE + 1, 0, -EMSGSIZE, "");
    check_send_refused(other, 0, SIZE_MAX, 0, -EMSGSIZE, "");
    CHECK_ERROR(lull_send(job, other, 0, NULL, 1, 0, LULL_FOREVER), -EINVAL, "NULL");
    CHECK_ERROR(lull_sendv(job, other, 0, pieces, TEST_COUNT(pieces), 0, LULL_FOREVER), -EINVAL,
                "pieces");
    /* The sum of these wraps round to 1. */
    const struct iovec wrapping[] = {{pieces, 2}, {pieces, SIZE_MAX}};
    CHECK_ERROR(lull_sendv(job, other, 0, wrapping, 2, 0, LULL_FOREVER), -EMSGSIZE, "");
    CHECK(lull_sendv(job, other, 0, pieces, LULL_MAX_PIECES, 0, LULL_FOREVER) == 0);
    leave();
    CHECK(atomic_load(&received) == 1);
}

static void a_bad_send_is_refused_and_delivers_nothing(void **state)
{
    (void)state;
    run_ranks(2, send_badly);
}

static void use_the_last_handler(int rank)
{
    lull_handler_fn *table = test_allocate(LULL_MAX_HANDLERS * sizeof *table);
    table[LULL_MAX_HANDLERS - 1] = check_pattern;
    join((lull_job_options){
        .handlers = table, .handler_count = LULL_MAX_HANDLERS, .arg = &received});
    free((void *)table);
    CHECK(send_pattern(1 - rank, LULL_MAX_HANDLERS - 1, 8, LULL_ORDERED, LULL_FOREVER) == 0);
    leave();
    CHECK(atomic_load(&received) == 1);
}

static void the_table_of_handlers_is_copied(void **state)
{
    (void)state;
    run_ranks(2, use_the_last_handler);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_a_launcher_a_program_is_a_job_of_one),
        cmocka_unit_test(the_nth_joins_meet),
        cmocka_unit_test(a_join_times_out_when_a_rank_is_missing),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(a_bad_send_is_refused_and_delivers_nothing),
        cmocka_unit_test(the_table_of_handlers_is_copied),
    };
    return TEST_RUN_UNDER("auto", tests);
}
