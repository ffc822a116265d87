/* The split barrier, broadcast and allreduce. */
#include "job/fixture.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static void on_many_sizes(void (*run)(void))
{
    const int sizes[] = {1, 2, 3, 5, 11};
    for (size_t index = 0; index < TEST_COUNT(sizes); index++) {
        run_plan((struct plan){.ranks = sizes[index], .run = run, .segment_size = 8});
    }
}

static void split_barriers(void)
{
    uint64_t random = test_seed((uint64_t)my_rank);
    uint64_t word = 0;
    CHECK_ERROR(lull_job_barrier_test(job), -EINVAL, "not arrived");
    for (unsigned phase = 1; phase <= 30; phase++) {
        test_random_pause(&random);
        atomic_fetch_add(&shared_counters[0], 1);
        CHECK(lull_job_barrier_arrive(job) == 0);
        CHECK_ERROR(lull_job_barrier_arrive(job), -EALREADY, "already");
        CHECK_ERROR(lull_job_broadcast(job, 0, &word, 8, LULL_FOREVER), -EALREADY, "earlier");
        int result = 0;
        for (uint64_t tries = test_below(&random, 5); tries > 0 && result == 0; tries--) {
            test_random_pause(&random);
            result = lull_job_barrier_test(job);
        }
        CHECK(result == 1 || (result == 0 && lull_job_barrier(job, LULL_FOREVER) == 0));
        CHECK(atomic_load(&shared_counters[0]) / (unsigned)job_size >= phase);
    }
    /* lull_job_leave() completes this barrier. */
    CHECK(lull_job_barrier_arrive(job) == 0);
}

static void no_rank_completes_a_split_barrier_early(void **state)
{
    (void)state;
    on_many_sizes(split_barriers);
}

/* After arriving, rank 0 makes no lull call until the other ranks have passed the barrier. */
static void arrive_and_compute(void)
{
    CHECK(lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    for (unsigned phase = 1; phase <= 10; phase++) {
        CHECK(lull_job_barrier_arrive(job) == 0);
        test_await(&shared_counters[0], my_rank == 0 ? phase * (unsigned)(job_size - 1) : 0);
        barrier();
        atomic_fetch_add(&shared_counters[0], my_rank != 0);
    }
}

static void any_polling_thread_advances_the_barrier(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 3, .run = arrive_and_compute});
    run_plan((struct plan){.ranks = 5, .run = arrive_and_compute});
}

/* A few calls time out before one is allowed to finish. */
static uint64_t next_deadline(uint64_t *random)
{
    return test_below(random, 3) == 0 ? LULL_FOREVER
                                      : test_below(random, 2) * (lull_now() + 50 * TEST_US);
}

static void broadcast_from_everywhere(void)
{
    const size_t sizes[] = {0, 1, 8, 9, 5000, 65536, 65537, 300000};
    uint64_t random = test_seed((uint64_t)my_rank);
    for (unsigned round = 0; round < 2 * TEST_COUNT(sizes); round++) {
        int root = (int)(round / 2 + round % 2 * 2) % job_size;
        size_t size = sizes[round % TEST_COUNT(sizes)];
        void *data = pattern_create(size, my_rank == root ? round : 99);
        int result = 0;
        do {
            result = lull_job_broadcast(job, root, data, size, next_deadline(&random));
        } while (result == -ETIMEDOUT);
        CHECK(result == 0 && pattern_matches(data, size, round));
        free(data);
    }
}

static void a_broadcast_reaches_every_rank(void **state)
{
    (void)state;
    on_many_sizes(broadcast_from_everywhere);
}

/* The values are small enough that the product of eleven of them is exact in a float. */
static int64_t element(int rank, size_t index)
{
    static const int64_t values[] = {1, -2, 3, -1, 2, 1, -3};
    return values[((size_t)rank * 3 + index * (size_t)(rank + 1)) % TEST_COUNT(values)];
}

static int64_t expect(size_t index, lull_type type, lull_reduction reduction)
{
    bool is_unsigned = type == LULL_UINT32 || type == LULL_UINT64;
    int64_t total = element(0, index);
    for (int rank = 1; rank < job_size; rank++) {
        int64_t next = element(rank, index);
        bool less = is_unsigned ? (uint64_t)next < (uint64_t)total : next < total;
        const int64_t outcomes[] = {
            [LULL_SUM] = total + next,        [LULL_PRODUCT] = total * next,
            [LULL_MIN] = less ? next : total, [LULL_MAX] = less ? total : next,
            [LULL_AND] = total & next,        [LULL_OR] = total | next,
            [LULL_XOR] = total ^ next};
        total = outcomes[reduction];
    }
    return total;
}

static void store(void *array, size_t index, lull_type type, int64_t value)
{
    if (type == LULL_FLOAT) {
        ((float *)array)[index] = (float)value;
    } else if (type == LULL_DOUBLE) {
        ((double *)array)[index] = (double)value;
    } else if (type == LULL_INT32 || type == LULL_UINT32) {
        ((uint32_t *)array)[index] = (uint32_t)value;
    } else {
        ((int64_t *)array)[index] = value;
    }
}

static void reduce_and_check(size_t count, lull_type type, lull_reduction reduction,
                             uint64_t *random)
{
    size_t bytes = (count + 1) * sizeof(uint64_t);
    void *input = test_allocate(bytes);
    void *output = test_below(random, 2) == 0 ? input : test_allocate(bytes);
    void *expected = test_allocate(bytes);
    for (size_t index = 0; index < count; index++) {
        store(input, index, type, element(my_rank, index));
        store(expected, index, type, expect(index, type, reduction));
    }
    int result = 0;
    do {
        result =
            lull_job_allreduce(job, input, output, count, type, reduction, next_deadline(random));
    } while (result == -ETIMEDOUT);
    CHECK(result == 0 && memcmp(output, expected, bytes) == 0);
    free(output != input ? output : NULL);
    free(input);
    free(expected);
}

static void reduce_everything(void)
{
    const size_t counts[] = {0, 1, 2, 3, 17, 8192, 20001};
    uint64_t random = test_seed((uint64_t)my_rank);
    for (unsigned type = 0; type <= LULL_DOUBLE; type++) {
        for (unsigned reduction = 0; reduction <= (type < LULL_FLOAT ? LULL_XOR : LULL_MAX);
             reduction++) {
            reduce_and_check(1 + type % 2 * 6, (lull_type)type, (lull_reduction)reduction, &random);
        }
    }
    for (size_t index = 0; index < TEST_COUNT(counts); index++) {
        reduce_and_check(counts[index], LULL_INT32, LULL_SUM, &random);
        reduce_and_check(counts[index], LULL_DOUBLE, LULL_PRODUCT, &random);
    }
}

static void every_reduction_matches_a_serial_one(void **state)
{
    (void)state;
    on_many_sizes(reduce_everything);
}

static void reduce_inexactly(void)
{
    uint64_t random = test_seed((uint64_t)my_rank);
    for (size_t count = 1; count <= 64; count *= 4) {
        double input[64];
        double sums[2][64] = {{0}};
        for (size_t index = 0; index < count; index++) {
            input[index] = 1.0 / (double)(1 + test_below(&random, 1000));
        }
        for (int run = 0; run < 2; run++) {
            test_random_pause(&random);
            CHECK(lull_job_allreduce(job, input, sums[run], count, LULL_DOUBLE, LULL_SUM,
                                     LULL_FOREVER) == 0);
        }
        CHECK(lull_job_broadcast(job, job_size - 1, sums[0], sizeof sums[0], LULL_FOREVER) == 0);
        for (size_t index = 0; index < count; index++) {
            CHECK(sums[0][index] == sums[1][index] && sums[0][index] > 0);
        }
    }
    for (int source = 0; source < job_size; source++) {
        double value = my_rank == source ? NAN : 1;
        CHECK(lull_job_allreduce(job, &value, &value, 1, LULL_DOUBLE,
                                 source % 2 == 0 ? LULL_MIN : LULL_MAX, LULL_FOREVER) == 0);
        CHECK(isnan(value));
    }
}

static void every_rank_gets_the_same_bits(void **state)
{
    (void)state;
    on_many_sizes(reduce_inexactly);
}

static void call_badly(void)
{
    double value = 0;
    CHECK_ERROR(lull_job_broadcast(job, job_size, &value, 8, 0), -EINVAL, "rank");
    CHECK_ERROR(lull_job_broadcast(job, 0, NULL, 8, 0), -EINVAL, "NULL");
    CHECK_ERROR(lull_job_allreduce(job, NULL, &value, 1, LULL_DOUBLE, LULL_SUM, 0), -EINVAL,
                "NULL");
    CHECK_ERROR(lull_job_allreduce(job, &value, &value, 1, LULL_DOUBLE, LULL_XOR, 0), -EINVAL,
                "integers");
    CHECK_ERROR(lull_job_allreduce(job, &value, &value, 1, (lull_type)6, LULL_SUM, 0), -EINVAL,
                "lull_type");
    CHECK_ERROR(lull_job_allreduce(job, &value, &value, 1, LULL_INT64, (lull_reduction)7, 0),
                -EINVAL, "lull_reduction");
    CHECK_ERROR(lull_job_allreduce(job, &value, &value, SIZE_MAX / 2, LULL_INT64, LULL_SUM, 0),
                -EINVAL, "count");
    CHECK_ERROR(lull_job_host_of(job, job_size), -EINVAL, "rank");
    CHECK(lull_job_host_of(job, 0) == 0 && lull_job_host_of(job, 1) < lull_job_host_count(job));
}

static void bad_arguments_are_refused(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = call_badly});
}

static int mismatched_call;

static void call_differently(int rank)
{
    join((lull_job_options){0});
    uint64_t words[4] = {0};
    int result = 0;
    if (rank != job_size - 1) {
        result = lull_job_allreduce(job, words, words, 1, LULL_UINT64, LULL_SUM, LULL_FOREVER);
    } else if (mismatched_call == 0) {
        result = lull_job_barrier(job, LULL_FOREVER);
    } else if (mismatched_call == 1) {
        result = lull_job_allreduce(job, words, words, 4, LULL_UINT64, LULL_SUM, LULL_FOREVER);
    } else {
        result = lull_job_quiesce(job, LULL_FOREVER);
    }
    CHECK_ERROR(lull_job_status(job, NULL), result, "different collective calls");
    CHECK(result == -EPROTO && lull_job_leave(job, LULL_FOREVER) == -EPROTO);
}

static void different_calls_fail_the_job(void **state)
{
    (void)state;
    for (mismatched_call = 0; mismatched_call < 3; mismatched_call++) {
        run_ranks(2 + mismatched_call % 2, call_differently);
        run_ranks(5, call_differently);
    }
}

int main(void)
{
    const struct CMUnitTest once[] = {
        cmocka_unit_test(every_reduction_matches_a_serial_one),
        cmocka_unit_test(every_rank_gets_the_same_bits),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(different_calls_fail_the_job),
    };
    const struct CMUnitTest also_sleeping[] = {
        cmocka_unit_test(no_rank_completes_a_split_barrier_early),
        cmocka_unit_test(any_polling_thread_advances_the_barrier),
        cmocka_unit_test(a_broadcast_reaches_every_rank),
    };
    return TEST_RUN_UNDER("auto", once) + TEST_RUN_UNDER("auto sleep", also_sleeping);
}
