/*
 * Tests of what the libfabric transport does with incoming frames. The fuzz target gets valid
 * frames with a few seeded changes, and a running job gets corrupt and foreign ones.
 */
#include "job/failure/monitor.h"
#include "job/transport/ofi/post.h"
#include "job/transport/ofi/receive.h"

#include "job/fixture.h"
#include "job/transport/ofi/fuzz.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/resource.h>

struct input {
    uint8_t bytes[2048];
    size_t size;
};

static void add(struct input *input, const void *bytes, size_t size)
{
    memcpy(input->bytes + input->size, bytes, size);
    input->size += size;
}

static void add_record(struct input *input, uint64_t *random, bool is_fragment)
{
    static const char data[64];
    const struct lull_wire_record record = {
        .size = 1 + (uint32_t)test_below(random, 40),
        .handler = (uint16_t)(2 * test_below(random, 2)),
        .flags = (uint16_t)(test_below(random, 2) | (is_fragment ? LULL_PACKET_FRAGMENT : 0))};
    add(input, &record, sizeof record);
    add(input, &(struct lull_fragment){test_below(random, 2), 48},
        is_fragment ? sizeof(struct lull_fragment) : 0);
    add(input, data, (record.size + 7) / 8 * 8);
}

static void add_frame(struct input *input, uint64_t *random)
{
    uint32_t kind =
        (uint32_t)(test_below(random, 2) * test_below(random, LULL_FRAME_ATOMIC_REPLY + 1));
    size_t start = input->size;
    input->size += 2;
    add(input,
        &(struct lull_frame){.sender = (int32_t)test_below(random, FUZZ_RANKS), .kind = kind},
        sizeof(struct lull_frame));
    if (kind == LULL_FRAME_PACKETS) {
        bool is_fragment = test_below(random, 2) == 0;
        for (uint64_t count = is_fragment ? 1 : 1 + test_below(random, 3); count > 0; count--) {
            add_record(input, random, is_fragment);
        }
    } else if (kind == LULL_FRAME_CONTROL) {
        add(input, &(struct lull_control_header){.round = LULL_CONTROL_ROUNDS - 1, .size = 8},
            sizeof(struct lull_control_header));
    } else if (kind == LULL_FRAME_ATOMIC) {
        bool has_data = test_below(random, 2) == 0;
        const struct lull_wire_atomic atomic = {.kind = has_data ? LULL_ACCESS_PUT_SIGNAL
                                                                 : LULL_ACCESS_FETCH_ADD,
                                                .offset = 88,
                                                .data_offset = 88};
        add(input, &atomic, sizeof atomic);
        add(input, random, has_data ? 8 : 0);
    }
    add(input, random, kind == LULL_FRAME_CONTROL || kind == LULL_FRAME_ATOMIC_REPLY ? 8 : 0);
    input->bytes[start] = (uint8_t)(input->size - start - 2);
    input->bytes[start + 1] = 0;
}

static void no_invalid_frame_is_used(void **state)
{
    (void)state;
    const unsigned frames = 6;
    unsigned rejections = 0;
    uint64_t random = test_seed(0);
    for (unsigned round = 0; round < 20000; round++) {
        struct input input = {.size = 0};
        for (unsigned frame = 0; frame < frames; frame++) {
            add_frame(&input, &random);
        }
        for (unsigned changes = 0; changes < 8; changes++) {
            fuzz_valid_frames = 0;
            LLVMFuzzerTestOneInput(input.bytes, input.size);
            assert_true(changes > 0 || fuzz_valid_frames == frames);
            rejections += fuzz_valid_frames < frames;
            const uint8_t masks[] = {1, 2, 4, 8, 32, 128, 255, (uint8_t)random};
            input.bytes[test_below(&random, input.size)] ^=
                masks[test_below(&random, TEST_COUNT(masks))];
        }
    }
    assert_true(rejections > 0);
}

static enum {
    NO_CORRUPTION,
    WRONG_KIND,
    WRONG_TOKEN_FIRST
} corruption;

TEST_WRAP(struct lull_operation *, lull_frame_create,
          (struct lull_ofi * ofi, int rank, enum lull_frame_kind kind, size_t body))
{
    if (corruption == WRONG_TOKEN_FIRST) {
        struct lull_operation *foreign =
            TEST_REAL(lull_frame_create)(ofi, rank, LULL_FRAME_ATOMIC_REPLY, 0);
        lull_operation_frame(foreign)->token++;
        lull_ofi_post(ofi, ofi->peers[rank], foreign);
    }
    return TEST_REAL(lull_frame_create)(ofi, rank,
                                        corruption == WRONG_KIND ? LULL_FRAME_ATOMIC : kind, body);
}

static void send_foreign_frames(void)
{
    corruption = WRONG_TOKEN_FIRST;
    CHECK(send_pattern(next_rank(), 0, 8, 0, LULL_FOREVER) == 0);
    corruption = NO_CORRUPTION;
    quiesce();
    CHECK(atomic_load(&received) == 1);
}

static void a_frame_of_another_job_is_dropped(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = send_foreign_frames, .handlers = {check_pattern}});
}

static void send_malformed(int rank)
{
    join((lull_job_options){.handlers = (lull_handler_fn[]){check_pattern}, .handler_count = 1});
    corruption = WRONG_KIND;
    CHECK(rank != 1 || send_pattern(0, 0, 8, 0, LULL_FOREVER) == 0);
    CHECK_ERROR(lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER), -EPROTO,
                "rank 1 has sent a malformed packet");
    CHECK(lull_job_leave(job, LULL_FOREVER) == -EPROTO && atomic_load(&received) == 0);
}

static void a_malformed_frame_fails_the_job(void **state)
{
    (void)state;
    run_ranks(3, send_malformed);
}

static atomic_uint holds_a_completion;
static atomic_uint has_flushed;

TEST_WRAP(void, lull_rail_complete,
          (lull_source * source, const void *entries, const fi_addr_t *senders, size_t count,
           void *arg))
{
    if (test_take_one(&holds_a_completion)) {
        atomic_store(&shared_counters[0], 1);
        /* If this thread is the engine's leader, no other polls for the failure while it waits. */
        while (lull_job_status(job, NULL) == 0) {
            lull_liveness_check(job, 0);
            test_sleep(TEST_MS);
        }
        for (int tries = 0; tries < 50 && !test_is_set(&has_flushed); tries++) {
            test_sleep(TEST_MS);
        }
    }
    TEST_REAL(lull_rail_complete)(source, entries, senders, count, arg);
}

static void progress_until_failure(void *arg, unsigned index)
{
    (void)arg;
    (void)index;
    CHECK(lull_progress_until(lull_job_engine(job), test_never, NULL, LULL_FOREVER) < 0);
}

/* The job fails while another thread is about to store an atomic's result. */
static void flush_during_a_completion(int rank)
{
    join((lull_job_options){.segment_size = 8});
    if (rank == 0) {
        uint64_t old = 1;
        atomic_store(&holds_a_completion, 1);
        CHECK(lull_fetch_add_async(job, 1, 0, 1, &old, NULL, NULL) == 0);
        struct test_team *team = test_team_start(1, progress_until_failure, NULL);
        test_await(&shared_counters[0], 1);
        CHECK(lull_job_flush(job, LULL_FOREVER) == -ECONNRESET);
        old = 2;
        atomic_store(&has_flushed, 1);
        test_team_join(team);
        CHECK(old == 2);
    }
    while (!test_is_set(&shared_counters[0])) {
        CHECK(lull_progress(lull_job_engine(job)) >= 0);
    }
    CHECK(lull_job_leave(job, 0) < 0);
}

static void no_memory_is_written_after_a_flush_has_failed(void **state)
{
    (void)state;
    run_ranks(2, flush_during_a_completion);
}

static long peak_kibibytes(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
    return usage.ru_maxrss;
}

/* Each atomic is a frame, and they wait in the connection until rank 1 comes back. */
static void pile_up_frames(void)
{
    const long frames = 20000;
    CHECK(lull_fetch_add(job, next_rank(), 0, 0, NULL, LULL_FOREVER) == 0);
    barrier();
    for (long frame = 0; my_rank == 0 && frame < frames; frame++) {
        CHECK(lull_fetch_add_async(job, 1, 0, 1, NULL, NULL, NULL) == 0);
    }
    atomic_fetch_add(&shared_counters[0], 1);
    test_await(&shared_counters[0], 2);
    long before = peak_kibibytes();
    quiesce();
    CHECK(my_rank == 0 || TEST_UNDER_TSAN || peak_kibibytes() - before < 4 * frames);
}

static void pile_up_in_default_buffers(void *arg)
{
    (void)arg;
    test_setenv("FI_OFI_RXM_BUFFER_SIZE", NULL);
    run_plan((struct plan){.ranks = 2, .run = pile_up_frames, .segment_size = 8});
}

static void frames_do_not_pile_up_in_the_provider(void **state)
{
    (void)state;
    test_in_child(pile_up_in_default_buffers, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_invalid_frame_is_used),
        /* Before any other job, since libfabric reads its settings once. */
        cmocka_unit_test(frames_do_not_pile_up_in_the_provider),
        cmocka_unit_test(a_frame_of_another_job_is_dropped),
        cmocka_unit_test(a_malformed_frame_fails_the_job),
        cmocka_unit_test(no_memory_is_written_after_a_flush_has_failed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
