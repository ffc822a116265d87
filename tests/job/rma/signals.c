/*
 * Waiting for a put or an atomic, signalling puts, the bitwise atomics, and pointers to segments.
 * The waits have no deadline, so a lost wake-up is a hang.
 */
#include "job/fixture.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

enum {
    SIGNAL = 0,
    DATA = 64,
    MAX_DATA = 100000,
    SEGMENT = DATA + MAX_DATA
};

static _Atomic uint64_t *own_word(size_t offset)
{
    return (void *)((char *)lull_job_segment(job) + offset);
}

struct awaited {
    size_t offset;
    uint64_t value;
};

static bool has_value(void *arg)
{
    const struct awaited *awaited = arg;
    return atomic_load(own_word(awaited->offset)) == awaited->value;
}

static void await_word(size_t offset, uint64_t value)
{
    CHECK(lull_progress_until(lull_job_engine(job), has_value, &(struct awaited){offset, value},
                              LULL_FOREVER) == 0);
}

static void await_word_in_own_loop(size_t offset, uint64_t value)
{
    lull_engine *engine = lull_job_engine(job);
    for (bool is_done = false; !is_done;) {
        int timeout_ms = 0;
        CHECK(lull_engine_prepare(engine, &timeout_ms) == 0);
        is_done = has_value(&(struct awaited){offset, value});
        poll(&(struct pollfd){.fd = lull_engine_fd(engine), .events = POLLIN}, 1,
             is_done ? 0 : timeout_ms);
        CHECK(lull_engine_dispatch(engine) >= 0);
    }
}

/* Changes the next rank's word from `value` - 1 to `value`, by the access that `kind` selects. */
static void advance_word(size_t offset, uint64_t value, uint64_t kind)
{
    int rank = next_rank();
    uint64_t old = value - 1;
    const uint64_t forever = LULL_FOREVER;
    int result = kind == 0   ? lull_put(job, rank, offset, &value, sizeof value, forever)
                 : kind == 1 ? lull_fetch_add(job, rank, offset, 1, &old, forever)
                 : kind == 2 ? lull_compare_swap(job, rank, offset, old, value, &old, forever)
                 : kind == 3 ? lull_swap(job, rank, offset, value, &old, forever)
                 : kind == 4 ? lull_fetch_xor(job, rank, offset, old ^ value, &old, forever)
                             : lull_put_signal(job, rank, 0, NULL, 0, offset, value, forever);
    CHECK(result == 0 && old == value - 1);
}

/* Passes a token round the ranks. Each thread has a token and a word of its own. */
static void pass_token(void *has_own_loop, unsigned index)
{
    uint64_t random = test_seed((unsigned)my_rank * 2 + index);
    size_t offset = index * sizeof(uint64_t);
    for (uint64_t lap = 1; lap <= (test_is_slow() ? 20U : 150U); lap++) {
        void (*await)(size_t, uint64_t) =
            has_own_loop != NULL && index == 0 ? await_word_in_own_loop : await_word;
        if (my_rank != 0) {
            await(offset, lap);
        }
        test_random_pause(&random);
        /* A plain put is not atomic, so it races with a thread that reads while another receives.
         */
        uint64_t first_kind = TEST_UNDER_TSAN && has_own_loop != NULL && !is_local(next_rank());
        advance_word(offset, lap, first_kind + test_below(&random, 6 - first_kind));
        if (my_rank == 0) {
            await(offset, lap);
        }
    }
}

static void pass_one_token(void)
{
    pass_token(NULL, 0);
}

static void pass_two_tokens(void)
{
    test_team_run(2, pass_token, &job);
}

static void every_access_ends_a_wait_for_its_word(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = pass_one_token, .segment_size = SEGMENT});
    run_plan((struct plan){.ranks = 3, .run = pass_two_tokens, .segment_size = SEGMENT});
}

static void count_done(lull_job *from, int status, void *arg)
{
    CHECK(from == job && status == 0);
    atomic_fetch_add((atomic_uint *)arg, 1);
}

static void pass_data(void)
{
    static const size_t sizes[] = {8, 1, 8192, 8193, MAX_DATA, 0};
    atomic_uint done = 0;
    for (unsigned round = 1; round <= 2 * TEST_COUNT(sizes); round++) {
        size_t size = sizes[(round - 1) / 2];
        void *data = pattern_create(size, round);
        if (my_rank != 0) {
            await_word(SIGNAL, round);
            CHECK(pattern_matches(own_word(DATA), size, round));
        }
        if (round % 2 != 0) {
            CHECK(lull_put_signal(job, next_rank(), DATA, data, size, SIGNAL, round,
                                  LULL_FOREVER) == 0);
        } else {
            CHECK(lull_put_signal_async(job, next_rank(), DATA, data, size, SIGNAL, round,
                                        count_done, &done) == 0);
            CHECK(lull_job_flush(job, LULL_FOREVER) == 0 && atomic_load(&done) == round / 2);
        }
        if (my_rank == 0) {
            await_word(SIGNAL, round);
            CHECK(pattern_matches(own_word(DATA), size, round));
        }
        free(data);
    }
    CHECK_ERROR(lull_put_signal(job, 0, DATA, "", 1, 4, 1, 0), -EINVAL, "signal's offset");
    CHECK_ERROR(lull_put_signal(job, 0, DATA, "", 1, SEGMENT, 1, 0), -ERANGE, "leave the segment");
    CHECK_ERROR(lull_put_signal_async(job, 0, SEGMENT, "", 1, SIGNAL, 1, NULL, NULL), -ERANGE,
                "leave the segment");
}

static void a_signal_follows_its_data(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= 3; ranks++) {
        run_plan((struct plan){.ranks = ranks, .run = pass_data, .segment_size = SEGMENT});
    }
}

/* Every rank sets, flips and clears a bit of its own in one word, so each old value shows a lost
 * update. */
static void change_own_bit(void)
{
    uint64_t bit = UINT64_C(1) << my_rank;
    for (int round = 0; round < (test_is_slow() ? 5 : 50); round++) {
        uint64_t old[6] = {0};
        CHECK(lull_fetch_or(job, 0, 0, bit, &old[0], LULL_FOREVER) == 0);
        CHECK(lull_fetch_xor(job, 0, 0, bit, &old[1], LULL_FOREVER) == 0);
        CHECK(lull_fetch_xor_async(job, 0, 0, bit, &old[2], NULL, NULL) == 0 &&
              lull_job_flush(job, LULL_FOREVER) == 0);
        CHECK(lull_fetch_and(job, 0, 0, ~bit, &old[3], LULL_FOREVER) == 0);
        CHECK(lull_fetch_or_async(job, 0, 0, bit, &old[4], NULL, NULL) == 0 &&
              lull_job_flush(job, LULL_FOREVER) == 0);
        CHECK(lull_fetch_and_async(job, 0, 0, ~bit, &old[5], NULL, NULL) == 0 &&
              lull_job_flush(job, LULL_FOREVER) == 0);
        for (size_t index = 0; index < TEST_COUNT(old); index++) {
            CHECK((old[index] & bit) == index % 2 * bit);
        }
    }
    /* The values that the swaps return, and the last one stored, are each rank's bit exactly once.
     */
    uint64_t bits = 0;
    CHECK(lull_swap_async(job, 0, 8, bit, &bits, NULL, NULL) == 0);
    quiesce();
    bits += atomic_load(own_word(8));
    CHECK(lull_job_allreduce(job, &bits, &bits, 1, LULL_UINT64, LULL_SUM, LULL_FOREVER) == 0);
    CHECK(bits == (UINT64_C(1) << job_size) - 1);
}

static void swaps_and_bitwise_atomics_are_atomic(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 3, .run = change_own_bit, .segment_size = SEGMENT});
}

static void read_through_pointers(int rank)
{
    join((lull_job_options){.segment_size = rank == 1 ? 0 : SEGMENT});
    if (rank != 1) {
        pattern_fill(lull_job_segment(job), SEGMENT, (uint64_t)rank);
    }
    barrier();
    for (int other = -1; other <= job_size; other++) {
        const void *segment = lull_job_segment_of(job, other);
        CHECK((segment != NULL) ==
              (other >= 0 && other < job_size && other != 1 && is_local(other)));
        CHECK(segment == NULL || pattern_matches(segment, SEGMENT, (uint64_t)other));
    }
    leave();
}

static void the_segments_of_a_host_have_addresses(void **state)
{
    (void)state;
    run_ranks(3, read_through_pointers);
}

int main(void)
{
    const struct CMUnitTest once[] = {
        cmocka_unit_test(a_signal_follows_its_data),
        cmocka_unit_test(swaps_and_bitwise_atomics_are_atomic),
        cmocka_unit_test(the_segments_of_a_host_have_addresses),
    };
    const struct CMUnitTest also_sleeping[] = {
        cmocka_unit_test(every_access_ends_a_wait_for_its_word),
    };
    return TEST_RUN_UNDER("auto", once) + TEST_RUN_UNDER("auto sleep", also_sleeping);
}
