/* All-gather, all-to-all and the exclusive scan, with and without timeouts in their course. */
#include "job/fixture.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The ranks draw the sizes from one stream, so that they agree, and their timeouts from their own.
 */
static uint64_t common_random;
static uint64_t own_random;
static size_t max_size;

static uint64_t random_deadline(void)
{
    const uint64_t deadlines[] = {LULL_FOREVER, 0,
                                  lull_now() + test_below(&own_random, 50 * TEST_US)};
    test_random_pause(&own_random);
    return deadlines[test_below(&own_random, TEST_COUNT(deadlines))];
}

/* Repeats a call, which uses `deadline`, until it completes. */
#define COMPLETE(call)                                                                             \
    for (int result = -ETIMEDOUT; result != 0;) {                                                  \
        uint64_t deadline = random_deadline();                                                     \
        result = (call);                                                                           \
        CHECK(result == 0 || result == -ETIMEDOUT);                                                \
    }

/* Returns sizes of every order of magnitude up to `max_size`, including 0. */
static size_t random_size(void)
{
    return test_below(&common_random, 1 + (max_size >> test_below(&common_random, 20)));
}

static uint64_t key_of(unsigned round, int sender, int receiver)
{
    return (uint64_t)round << 16 | (uint64_t)sender << 8 | (uint64_t)receiver;
}

static void gather(unsigned round, size_t size)
{
    char *output = test_allocate((size_t)job_size * size + 1);
    char *separate = test_allocate(size + 1);
    char *input = round % 2 == 0 ? separate : output + (size_t)my_rank * size;
    pattern_fill(input, size, key_of(round, my_rank, 0));
    COMPLETE(lull_job_allgather(job, input, output, size, deadline));
    for (int rank = 0; rank < job_size; rank++) {
        CHECK(pattern_matches(output + (size_t)rank * size, size, key_of(round, rank, 0)));
    }
    CHECK(output[(size_t)job_size * size] == 0);
    free(output);
    free(separate);
}

static void exchange_evenly(unsigned round, size_t size)
{
    char *input = test_allocate((size_t)job_size * size + 1);
    char *output = test_allocate((size_t)job_size * size + 1);
    for (int rank = 0; rank < job_size; rank++) {
        pattern_fill(input + (size_t)rank * size, size, key_of(round, my_rank, rank));
    }
    COMPLETE(lull_job_alltoall(job, input, output, size, deadline));
    for (int rank = 0; rank < job_size; rank++) {
        CHECK(pattern_matches(output + (size_t)rank * size, size, key_of(round, rank, my_rank)));
    }
    CHECK(output[(size_t)job_size * size] == 0);
    free(input);
    free(output);
}

static void exchange_unevenly(unsigned round)
{
    struct iovec *inputs = test_allocate((size_t)job_size * sizeof *inputs);
    struct iovec *outputs = test_allocate((size_t)job_size * sizeof *outputs);
    for (int sender = 0; sender < job_size; sender++) {
        for (int receiver = 0; receiver < job_size; receiver++) {
            size_t size = random_size();
            if (sender == my_rank && size != 0) {
                inputs[receiver] =
                    (struct iovec){pattern_create(size, key_of(round, sender, receiver)), size};
            }
            if (receiver == my_rank && size != 0) {
                outputs[sender] = (struct iovec){test_allocate(size), size};
            }
        }
    }
    COMPLETE(lull_job_alltoallv(job, inputs, outputs, deadline));
    for (int rank = 0; rank < job_size; rank++) {
        CHECK(pattern_matches(outputs[rank].iov_base, outputs[rank].iov_len,
                              key_of(round, rank, my_rank)));
        free(inputs[rank].iov_base);
        free(outputs[rank].iov_base);
    }
    free(inputs);
    free(outputs);
}

static void scan(unsigned round, size_t count)
{
    uint64_t *input = test_allocate((count + 1) * sizeof *input);
    uint64_t *separate = test_allocate((count + 1) * sizeof *separate);
    uint64_t *output = round % 2 == 0 ? separate : input;
    for (size_t index = 0; index < count; index++) {
        input[index] = (round + index) << my_rank;
    }
    COMPLETE(lull_job_exscan(job, input, output, count, LULL_UINT64, LULL_SUM, deadline));
    for (size_t index = 0; index < count; index++) {
        CHECK(output[index] == ((round + index) << my_rank) - (round + index));
    }
    CHECK(output[count] == 0);
    free(input);
    free(separate);
}

/* A fast rank's next call overlaps a slow rank's current one, whichever the two calls are. */
static void call_at_random(void)
{
    common_random = test_seed(1000);
    own_random = test_seed((uint64_t)my_rank);
    for (unsigned round = 0; round < (test_is_slow() ? 12U : 60U); round++) {
        size_t size = round < 4 ? max_size : random_size();
        switch (round < 4 ? round : test_below(&common_random, 5)) {
        case 0:
            gather(round, size);
            break;
        case 1:
            exchange_evenly(round, size);
            break;
        case 2:
            exchange_unevenly(round);
            break;
        case 3:
            scan(round, size / sizeof(uint64_t));
            break;
        default:
            COMPLETE(lull_job_barrier(job, deadline));
        }
    }
}

static void call_beside_a_progress_thread(void)
{
    CHECK(lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    call_at_random();
}

/* One rank may not read the others, or finds another process under the id of one. */
static enum {
    READS_WORK,
    READS_ARE_FORBIDDEN,
    READS_HIT_ANOTHER_PROCESS
} reads;

TEST_WRAP(ssize_t, process_vm_readv,
          (pid_t process, const struct iovec *to, unsigned long to_count, const struct iovec *from,
           unsigned long from_count, unsigned long flags))
{
    if (my_rank == 1 && reads == READS_ARE_FORBIDDEN) {
        errno = EPERM;
        return -1;
    }
    /* Forked ranks have the same addresses, so reading itself succeeds. */
    process = my_rank == 1 && reads == READS_HIT_ANOTHER_PROCESS ? getpid() : process;
    return TEST_REAL(process_vm_readv)(process, to, to_count, from, from_count, flags);
}

static void large_blocks_arrive_where_ranks_cannot_read_each_other(void **state)
{
    (void)state;
    max_size = 300001;
    for (reads = READS_ARE_FORBIDDEN;
         getenv("LULL_TRANSPORT") == NULL && reads <= READS_HIT_ANOTHER_PROCESS; reads++) {
        run_plan((struct plan){.ranks = 2, .run = call_at_random});
        run_plan((struct plan){.ranks = 3, .run = call_at_random});
    }
    reads = READS_WORK;
}

static void every_rank_gets_its_data(void **state)
{
    (void)state;
    max_size = 600001;
    for (int ranks = 1; ranks <= 5; ranks += 2) {
        run_plan((struct plan){.ranks = ranks, .run = call_at_random});
    }
    run_plan((struct plan){.ranks = 2, .run = call_beside_a_progress_thread});
    max_size = 20001;
    run_plan((struct plan){.ranks = 3, .run = call_at_random, .queue_size = TINY_QUEUE});
}

/* On rank 0 `identity` is the result, and on the others `value`, which is what rank 0 puts in. */
#define CHECK_SCAN(element, type, reduction, identity, value)                                      \
    do {                                                                                           \
        element number = my_rank == 0 ? (value) : (identity);                                      \
        CHECK(lull_job_exscan(job, &number, &number, 1, type, reduction, LULL_FOREVER) == 0);      \
        CHECK(number == (my_rank == 0 ? (identity) : (value)));                                    \
    } while (0)

static void scan_with_every_identity(void)
{
    CHECK_SCAN(int32_t, LULL_INT32, LULL_MIN, INT32_MAX, -7);
    CHECK_SCAN(int32_t, LULL_INT32, LULL_MAX, INT32_MIN, -7);
    CHECK_SCAN(int32_t, LULL_INT32, LULL_AND, -1, 6);
    CHECK_SCAN(uint32_t, LULL_UINT32, LULL_MIN, UINT32_MAX, 7U);
    CHECK_SCAN(uint32_t, LULL_UINT32, LULL_PRODUCT, 1U, 7U);
    CHECK_SCAN(int64_t, LULL_INT64, LULL_MIN, INT64_MAX, -7);
    CHECK_SCAN(int64_t, LULL_INT64, LULL_MAX, INT64_MIN, -7);
    CHECK_SCAN(uint64_t, LULL_UINT64, LULL_AND, UINT64_MAX, 6U);
    CHECK_SCAN(uint64_t, LULL_UINT64, LULL_XOR, 0U, 6U);
    CHECK_SCAN(float, LULL_FLOAT, LULL_MIN, INFINITY, 1.5F);
    CHECK_SCAN(float, LULL_FLOAT, LULL_PRODUCT, 1.0F, 1.5F);
    CHECK_SCAN(double, LULL_DOUBLE, LULL_MAX, -INFINITY, -1.5);
    CHECK_SCAN(double, LULL_DOUBLE, LULL_SUM, 0.0, -1.5);
}

static void the_first_rank_of_a_scan_gets_the_identity(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 3, .run = scan_with_every_identity});
}

static void time_out_and_make_progress(void)
{
    uint64_t words[2] = {1, 2};
    uint64_t output[2] = {0};
    if (my_rank == 1) {
        test_await(&shared_counters[0], 1);
        int result = lull_job_alltoall(job, words, output, sizeof *words, 0);
        send_bytes(0, 0, NULL, 0, 0);
        CHECK(result == 0 ||
              lull_job_alltoall(job, words, output, sizeof *words, LULL_FOREVER) == 0);
        return;
    }
    CHECK_ERROR(lull_job_alltoall(job, words, output, sizeof *words, 0), -ETIMEDOUT, "all-to-all");
    CHECK_ERROR(lull_job_barrier(job, 0), -EALREADY, "earlier");
    atomic_store(&shared_counters[0], 1);
    progress_to(&received, 1);
    CHECK(output[1] == 0);
    CHECK(lull_job_alltoall(job, words, output, sizeof *words, LULL_FOREVER) == 0);
    CHECK(output[0] == 1 && output[1] == 1);
}

static void no_output_is_written_between_a_timeout_and_the_next_call(void **state)
{
    (void)state;
    run_plan(
        (struct plan){.ranks = 2, .run = time_out_and_make_progress, .handlers = {check_pattern}});
}

/* Rank 0 gives up once both have arrived, and reuses its input before rank 1 reads that. */
static void give_up_midway(int rank)
{
    enum {
        BLOCK = 100000
    };
    join((lull_job_options){0});
    char *input = test_allocate(2 * BLOCK);
    char *output = test_allocate(2 * BLOCK);
    const struct iovec inputs[] = {{input, BLOCK}, {input + BLOCK, BLOCK}};
    const struct iovec outputs[] = {{output, BLOCK}, {output + BLOCK, BLOCK}};
    test_await(&shared_counters[0], rank == 0);
    CHECK(lull_job_alltoallv(job, inputs, outputs, 0) == -ETIMEDOUT);
    memset(input, rank == 0, 2 * BLOCK);
    atomic_fetch_add(&shared_counters[0], 1);
    test_await(&shared_counters[0], 2);
    CHECK(rank == 0 || lull_job_alltoallv(job, inputs, outputs, 0) == -ETIMEDOUT);
    atomic_fetch_add(&shared_counters[1], 1);
    test_await(&shared_counters[1], 2);
    CHECK(lull_job_leave(job, 0) < 0);
    free(input);
    free(output);
}

static void no_rank_succeeds_with_the_input_of_one_that_gave_up(void **state)
{
    (void)state;
    run_ranks(2, give_up_midway);
}

static void call_badly(void)
{
    char bytes[16];
    const struct iovec blocks[] = {{bytes, 8}, {NULL, 8}};
    CHECK_ERROR(lull_job_allgather(job, NULL, bytes, 8, 0), -EINVAL, "NULL");
    CHECK_ERROR(lull_job_alltoall(job, bytes, NULL, 8, 0), -EINVAL, "NULL");
    CHECK_ERROR(lull_job_alltoall(job, bytes, bytes, SIZE_MAX / 2 + 1, 0), -EINVAL, "too many");
    CHECK_ERROR(lull_job_alltoallv(job, NULL, blocks, 0), -EINVAL, "NULL");
    CHECK_ERROR(lull_job_alltoallv(job, blocks, blocks, 0), -EINVAL, "rank 1");
    CHECK_ERROR(lull_job_exscan(job, bytes, bytes, 1, LULL_DOUBLE, LULL_OR, 0), -EINVAL,
                "integers");
    CHECK(lull_job_allgather(job, NULL, NULL, 0, LULL_FOREVER) == 0);
    CHECK(lull_job_alltoall(job, NULL, NULL, 0, LULL_FOREVER) == 0);
    CHECK(lull_job_exscan(job, NULL, NULL, 0, LULL_INT32, LULL_MIN, LULL_FOREVER) == 0);
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = call_badly});
}

static int mismatch;

static void disagree(int rank)
{
    join((lull_job_options){0});
    char input[32] = "";
    char output[32];
    size_t size = rank == 0 ? 8 : 16;
    struct iovec nothing[2] = {{0}};
    struct iovec one_block[2] = {{0}};
    one_block[1 - rank] = (struct iovec){output, 8};
    int result = 0;
    if (mismatch == 0) {
        result = lull_job_alltoall(job, input, output, size, LULL_FOREVER);
    } else if (mismatch == 1) {
        result = rank == 0 ? lull_job_allgather(job, input, output, size, LULL_FOREVER)
                           : lull_job_barrier(job, LULL_FOREVER);
    } else {
        /* Each rank expects bytes that the other does not send. */
        result = lull_job_alltoallv(job, nothing, one_block, LULL_FOREVER);
    }
    CHECK_ERROR(lull_job_status(job, NULL), result, "different collective calls");
    CHECK(result == -EPROTO && lull_job_leave(job, LULL_FOREVER) == -EPROTO);
}

static void different_sizes_fail_the_job(void **state)
{
    (void)state;
    for (mismatch = 0; mismatch < 3; mismatch++) {
        run_ranks(2, disagree);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_rank_gets_its_data),
        cmocka_unit_test(large_blocks_arrive_where_ranks_cannot_read_each_other),
        cmocka_unit_test(the_first_rank_of_a_scan_gets_the_identity),
        cmocka_unit_test(no_output_is_written_between_a_timeout_and_the_next_call),
        cmocka_unit_test(no_rank_succeeds_with_the_input_of_one_that_gave_up),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(different_sizes_fail_the_job),
    };
    return TEST_RUN_UNDER("auto", tests);
}
