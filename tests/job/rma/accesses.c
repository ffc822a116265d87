/* Put, get and the atomics. */
#include "job/fixture.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Unless the test is slow, this is larger than the bounce buffer of a blocking access. */
#define LARGE_SEGMENT ((size_t)(test_is_slow() ? 300000 : 9000000))

static void put(int rank, size_t offset, const void *data, size_t size)
{
    CHECK(lull_put(job, rank, offset, data, size, LULL_FOREVER) == 0);
}

static void get(int rank, size_t offset, void *data, size_t size)
{
    CHECK(lull_get(job, rank, offset, data, size, LULL_FOREVER) == 0);
}

static bool is_zero(const char *bytes, size_t size)
{
    return size == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static bool is_on_verbs(void)
{
    return lull_job_rail_count(job) > 0 && strstr(lull_job_rail_name(job, 0), "verbs") != NULL;
}

static void count_done(lull_job *from, int status, void *count)
{
    CHECK(from == job && status == 0);
    CHECK(lull_job_flush(job, LULL_FOREVER) == -EDEADLK);
    atomic_fetch_add((atomic_uint *)count, 1);
}

static void move_one_range(size_t offset, size_t size, unsigned round)
{
    char *data = pattern_create(size, (uint64_t)my_rank);
    char *back = test_allocate(size);
    atomic_uint done = 0;
    if (round % 2 == 0) {
        put(next_rank(), offset, data, size);
        CHECK(lull_get_async(job, next_rank(), offset, back, size, count_done, &done) == 0);
        CHECK(atomic_load(&done) == 0);
        progress_to(&done, 1);
    } else {
        CHECK(lull_put_async(job, next_rank(), offset, data, size, NULL, NULL) == 0);
        CHECK(lull_job_flush(job, LULL_FOREVER) == 0);
        get(next_rank(), offset, back, size);
    }
    CHECK(pattern_matches(back, size, (uint64_t)my_rank));
    free(data);
    free(back);
}

static void move_ranges(void)
{
    char *own = lull_job_segment(job);
    CHECK((uintptr_t)own % 4096 == 0 && is_zero(own, LARGE_SEGMENT));
    uint64_t random = test_seed(0);
    for (unsigned round = 0; (LARGE_SEGMENT * 2) >> round / 2 > 0; round++) {
        size_t size = LARGE_SEGMENT >> round / 2;
        size_t offset = test_below(&random, LARGE_SEGMENT - size + 1);
        barrier();
        move_one_range(offset, size, round);
        barrier();
        CHECK(pattern_matches(own + offset, size, (uint64_t)((my_rank + job_size - 1) % job_size)));
        CHECK(offset == 0 || own[offset - 1] == 0);
        CHECK(offset + size == LARGE_SEGMENT || own[offset + size] == 0);
        memset(own + offset, 0, size);
    }
    CHECK(is_zero(own, LARGE_SEGMENT));
}

static void ranges_of_every_size_go_both_ways(void **state)
{
    (void)state;
    for (int ranks = 1; ranks <= 3; ranks++) {
        run_plan((struct plan){.ranks = ranks, .run = move_ranges, .segment_size = LARGE_SEGMENT});
    }
}

/* Older headers lack this. The number is the same on every architecture. */
#ifndef SYS_memfd_secret
#define SYS_memfd_secret 447
#endif

#define UNPINNABLE_BYTES ((size_t)300000)

/* No kernel pins secret memory, whereas only newer ones refuse a shared mapping of a file. */
static char *map_unpinnable_memory(void)
{
    int file = is_on_verbs() ? (int)syscall(SYS_memfd_secret, 0) : memfd_create("data", 0);
    CHECK(file >= 0 && ftruncate(file, UNPINNABLE_BYTES) == 0);
    char *memory = mmap(NULL, UNPINNABLE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    CHECK(memory != MAP_FAILED && close(file) == 0);
    return memory;
}

static void move_unpinnable_memory(void)
{
    char *constant =
        mmap(NULL, UNPINNABLE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(constant != MAP_FAILED);
    char *data = pattern_create(UNPINNABLE_BYTES, (uint64_t)my_rank);
    memcpy(constant, data, UNPINNABLE_BYTES);
    free(data);
    CHECK(mprotect(constant, UNPINNABLE_BYTES, PROT_READ) == 0);
    char *back = map_unpinnable_memory();
    for (size_t size = 3; size <= UNPINNABLE_BYTES; size *= 10) {
        size_t offset = UNPINNABLE_BYTES - size;
        atomic_uint done = 0;
        CHECK(lull_put_async(job, next_rank(), offset, constant, size, count_done, &done) == 0);
        progress_to(&done, 1);
        CHECK(lull_get_async(job, next_rank(), offset, back, size, count_done, &done) == 0);
        progress_to(&done, 2);
        CHECK(memcmp(back, constant, size) == 0 && is_zero(back + size, offset));
        memset(back, 0, size);
    }
    barrier();
    CHECK(pattern_matches(lull_job_segment(job), UNPINNABLE_BYTES, (uint64_t)next_rank()));
    CHECK(munmap(constant, UNPINNABLE_BYTES) == 0 && munmap(back, UNPINNABLE_BYTES) == 0);
}

static void put_and_get_work_on_memory_that_a_device_cannot_pin(void **state)
{
    (void)state;
    run_plan(
        (struct plan){.ranks = 2, .run = move_unpinnable_memory, .segment_size = UNPINNABLE_BYTES});
}

static void never_done(lull_job *from, int status, void *arg)
{
    (void)from;
    (void)status;
    CHECK(arg != NULL);
}

static void check_refused(int rank, size_t offset, size_t size, int error, const char *word)
{
    static char ones[4096];
    memset(ones, 1, sizeof ones);
    CHECK_ERROR(lull_put(job, rank, offset, ones, size, LULL_FOREVER), error, word);
    CHECK_ERROR(lull_get(job, rank, offset, ones, size, LULL_FOREVER), error, word);
    CHECK_ERROR(lull_put_async(job, rank, offset, ones, size, never_done, NULL), error, word);
    CHECK_ERROR(lull_get_async(job, rank, offset, ones, size, never_done, NULL), error, word);
    CHECK(ones[0] == 1);
}

static void check_atomics_refused(int rank, size_t offset, int error, const char *word)
{
    CHECK_ERROR(lull_fetch_add(job, rank, offset, 1, NULL, LULL_FOREVER), error, word);
    CHECK_ERROR(lull_compare_swap(job, rank, offset, 0, 1, NULL, LULL_FOREVER), error, word);
    CHECK_ERROR(lull_fetch_add_async(job, rank, offset, 1, NULL, never_done, NULL), error, word);
    CHECK_ERROR(lull_compare_swap_async(job, rank, offset, 0, 1, NULL, never_done, NULL), error,
                word);
}

static void access_out_of_range(int rank)
{
    join((lull_job_options){.segment_size = (size_t)rank * 1001});
    CHECK((lull_job_segment(job) == NULL) == (rank == 0));
    CHECK(lull_job_segment_size(job, -1) == 0 && lull_job_segment_size(job, job_size) == 0);
    for (int target = 0; target < job_size; target++) {
        size_t limit = (size_t)target * 1001;
        CHECK(lull_job_segment_size(job, target) == limit);
        check_refused(target, 0, limit + 1, -ERANGE, "segment");
        check_refused(target, limit, 1, -ERANGE, "segment");
        check_refused(target, limit + 1, 0, -ERANGE, "segment");
        check_refused(target, SIZE_MAX, 2, -ERANGE, "segment");
        check_refused(target, 1, SIZE_MAX, -ERANGE, "segment");
        check_atomics_refused(target, limit / 8 * 8, -ERANGE, "segment");
        put(target, limit, NULL, 0);
    }
    check_refused(-1, 0, 0, -EINVAL, "rank");
    check_refused(job_size, 0, 0, -EINVAL, "rank");
    check_atomics_refused(1, 4, -EINVAL, "multiple of 8");
    CHECK_ERROR(lull_put(job, 1, 0, NULL, 1, LULL_FOREVER), -EINVAL, "NULL");
    quiesce();
    CHECK(is_zero(lull_job_segment(job), (size_t)rank * 1001));
    leave();
}

static void a_bad_access_is_refused_and_writes_nothing(void **state)
{
    (void)state;
    run_ranks(3, access_out_of_range);
}

enum {
    THREADS = 2,
    TICKETS = 0,
    SWAPPED = 8,
    TICKET_SUM = 16
};

#define ADDS (test_is_slow() ? 30U : 300U)

static uint64_t add(size_t offset, uint64_t addend)
{
    uint64_t old = 0;
    CHECK(lull_fetch_add(job, 0, offset, addend, &old, LULL_FOREVER) == 0);
    return old;
}

static void draw_tickets(void *arg, unsigned thread)
{
    (void)arg;
    _Atomic uint64_t *own = lull_job_segment(job);
    uint64_t sum = 0;
    uint64_t guess = 0;
    for (unsigned round = 0; round < ADDS; round++) {
        sum += my_rank == 0 && thread == 0 ? atomic_fetch_add(own, 1) : add(TICKETS, 1);
        for (uint64_t old = 0;; guess = old) {
            CHECK(lull_compare_swap(job, 0, SWAPPED, guess, guess + 1, &old, LULL_FOREVER) == 0);
            if (old == guess) {
                break;
            }
        }
    }
    CHECK(lull_fetch_add_async(job, 0, TICKET_SUM, sum, NULL, NULL, NULL) == 0);
}

static void count_together(void)
{
    CHECK(my_rank != 0 || lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
    test_team_run(THREADS, draw_tickets, NULL);
    quiesce();
    uint64_t total = (uint64_t)job_size * THREADS * ADDS;
    CHECK(add(TICKETS, 0) == total && add(SWAPPED, 0) == total);
    CHECK(add(TICKET_SUM, 0) == total * (total - 1) / 2);
}

static void atomics_from_everywhere_lose_no_update(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 3, .run = count_together, .segment_size = 24});
}

static void flush_in_callback(void *result)
{
    *(int *)result = lull_job_flush(job, LULL_FOREVER);
}

static void flush_nothing(void)
{
    int result = 1;
    CHECK(lull_job_flush(job, LULL_FOREVER) == 0);
    CHECK(lull_engine_post(lull_job_engine(job), flush_in_callback, &result) == 0);
    CHECK(lull_progress(lull_job_engine(job)) >= 1 && result == 0);
}

static void a_callback_may_flush_if_nothing_is_in_flight(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 1, .run = flush_nothing});
}

/* A token circulates. Each rank must find the data that the sender put before sending the token. */
static void check_then_count(lull_job *from, const lull_message *message, void *arg)
{
    (void)arg;
    const uint64_t *size = message->data;
    CHECK(pattern_matches(lull_job_segment(from), *size, *size));
    CHECK(lull_get(job, 0, 0, NULL, 0, 0) == -EDEADLK);
    atomic_fetch_add(&received, 1);
}

static void put_then_send(void)
{
    for (unsigned round = 1; round <= 20; round++) {
        uint64_t size = round * 9973;
        progress_to(&received, my_rank == 0 ? round - 1 : round);
        void *data = pattern_create(size, size);
        put(next_rank(), 0, data, size);
        free(data);
        send_bytes(next_rank(), 0, &size, sizeof size, 0);
    }
}

static void a_completed_put_comes_before_the_next_message(void **state)
{
    (void)state;
    run_plan((struct plan){
        .ranks = 3, .run = put_then_send, .handlers = {check_then_count}, .segment_size = 200000});
}

struct chain {
    uint64_t old;
    unsigned links;
};

static void extend_chain(lull_job *from, int status, void *arg)
{
    struct chain *chain = arg;
    CHECK(status == 0 && chain->old == chain->links - 1);
    uint64_t next = chain->links;
    if (chain->links < 50) {
        chain->links++;
        CHECK(lull_compare_swap_async(from, next_rank(), 0, next, next + 1, &chain->old,
                                      extend_chain, chain) == 0);
    }
}

static void start_chain(void)
{
    struct chain chain = {.links = 1};
    CHECK(lull_fetch_add_async(job, next_rank(), 0, 1, &chain.old, extend_chain, &chain) == 0);
    quiesce();
    CHECK(chain.links == 50 && atomic_load((_Atomic uint64_t *)lull_job_segment(job)) == 50);
}

static void quiesce_waits_for_what_callbacks_begin(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 3, .run = start_chain, .segment_size = 8});
}

/* The owner of the lock's word spins on it too, and must serve the others meanwhile. */
static void take_turns_with_a_lock(void)
{
    for (int round = 0; round < 10; round++) {
        uint64_t holder = 0;
        do {
            CHECK(lull_compare_swap(job, 0, 0, 0, 1, &holder, LULL_FOREVER) == 0);
        } while (holder != 0);
        uint64_t count = 0;
        get(1, 8, &count, sizeof count);
        put(1, 8, &(uint64_t){count + 1}, sizeof count);
        add(0, UINT64_MAX);
    }
    barrier();
    CHECK(my_rank != 1 || ((const uint64_t *)lull_job_segment(job))[1] == 20);
}

static void a_lock_made_of_atomics_works(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = take_turns_with_a_lock, .segment_size = 16});
}

static enum {
    PUT,
    GET,
    FETCH_ADD,
    KINDS
} timed_out_kind;

/* Rank 1 makes no lull call, and rank 0 frees the buffer as soon as its access has returned. */
static void time_out_on_an_access(void)
{
    if (my_rank == 0) {
        int expected = is_local(1) ? 0 : -ETIMEDOUT;
        void *data = pattern_create(100000, 0);
        CHECK(timed_out_kind != PUT ||
              lull_put(job, 1, 0, data, 100000, lull_now() + TEST_MS) == expected);
        CHECK(timed_out_kind != GET || lull_get(job, 1, 0, data, 100000, 0) == expected);
        CHECK(timed_out_kind != FETCH_ADD || lull_fetch_add(job, 1, 0, 1, data, 0) == expected);
        CHECK(lull_job_flush(job, 0) == expected);
        free(data);
        atomic_store(&shared_counters[0], 1);
    }
    test_await(&shared_counters[0], 1);
    quiesce();
    CHECK(my_rank != 1 || timed_out_kind != PUT ||
          pattern_matches(lull_job_segment(job), 100000, 0));
}

/* Only the first try is started, so the others use no memory and cannot take effect later. */
static void retry_while_the_target_is_busy(void)
{
    for (int tries = 0; my_rank == 0 && tries < 100; tries++) {
        CHECK(lull_fetch_add(job, 1, 0, 1, NULL, 0) == (is_local(1) ? 0 : -ETIMEDOUT));
    }
    atomic_fetch_add(&shared_counters[0], my_rank == 0);
    test_await(&shared_counters[0], 1);
    if (my_rank == 0) {
        uint64_t count = 0;
        get(1, 0, &count, sizeof count);
        CHECK(count == (is_local(1) ? 100 : 1));
    }
    quiesce();
}

static void an_access_that_times_out_releases_the_callers_memory(void **state)
{
    (void)state;
    for (timed_out_kind = PUT; timed_out_kind < KINDS; timed_out_kind++) {
        run_plan((struct plan){.ranks = 2, .run = time_out_on_an_access, .segment_size = 100000});
    }
    run_plan((struct plan){.ranks = 2, .run = retry_while_the_target_is_busy, .segment_size = 8});
}

static uint64_t count_operations(void)
{
    uint64_t operations = 0;
    for (int rail = 0; rail < lull_job_rail_count(job); rail++) {
        operations += lull_rail_counter_read(job, rail, LULL_RAIL_SENDS);
    }
    return operations;
}

static void put_one_word(void)
{
    if (my_rank == 0 && !is_local(1)) {
        bool reads_back = lull_job_rail_count(job) > 1 && is_on_verbs();
        /* The first put of a series also announces this rank to its target. */
        uint64_t fewest = UINT64_MAX;
        for (int round = 0; round < 10; round++) {
            uint64_t before = count_operations();
            put(1, 0, &(uint64_t){1}, sizeof(uint64_t));
            uint64_t operations = count_operations() - before;
            fewest = operations < fewest ? operations : fewest;
        }
        CHECK(fewest == 1U + reads_back);
    }
    if (my_rank == 0) {
        atomic_store(&shared_counters[0], 1);
    }
    while (atomic_load(&shared_counters[0]) == 0) {
        CHECK(lull_progress(lull_job_engine(job)) >= 0);
    }
}

/*
 * This counts the operations, because Soft-RoCE writes to memory before it acknowledges, so that no
 * test on it can observe a put being overtaken.
 */
static void a_put_is_read_back_only_where_another_rail_could_overtake_it(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = put_one_word, .segment_size = 8});
}

static void poll_a_word_by_flushing(void)
{
    if (my_rank == 1) {
        add(0, 1);
    }
    for (uint64_t word = 0; word == 0;) {
        CHECK(lull_fetch_add_async(job, 0, 0, 0, &word, NULL, NULL) == 0);
        CHECK(lull_job_flush(job, LULL_FOREVER) == 0);
    }
}

static void a_loop_of_flushes_serves_other_hosts(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = poll_a_word_by_flushing, .segment_size = 8});
}

/* Rank 1 makes no lull call, while more puts are sent to it than a provider's queue can hold. */
static void put_past_a_busy_rank(void)
{
    static const uint64_t word = 1;
    for (int rank = 1; my_rank == 0 && rank < job_size; rank++) {
        put(rank, 0, &word, sizeof word);
    }
    barrier();
    atomic_fetch_add(&shared_counters[0], 1);
    test_await(&shared_counters[0], 3);
    if (my_rank == 0) {
        for (int round = 0; round < 3000; round++) {
            CHECK(lull_put_async(job, 1, 0, &word, sizeof word, NULL, NULL) == 0);
        }
        put(2, 0, &word, sizeof word);
        atomic_store(&shared_counters[1], 1);
    }
    test_await(&shared_counters[1], my_rank == 1);
}

static void a_busy_rank_delays_no_access_to_another(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 3, .run = put_past_a_busy_rank, .segment_size = 8});
}

static void poll_two_jobs_in_turn(int rank)
{
    lull_job *jobs[2];
    for (size_t index = 0; index < 2; index++) {
        join((lull_job_options){.segment_size = 8});
        jobs[index] = job;
    }
    for (size_t index = 0; rank == 1 && index < 2; index++) {
        job = jobs[index];
        add(0, 1);
    }
    for (uint64_t words[2] = {0}; rank == 0 && (words[0] == 0 || words[1] == 0);) {
        for (size_t index = 0; index < 2; index++) {
            CHECK(lull_fetch_add(jobs[index], 0, 0, 0, &words[index], LULL_FOREVER) == 0);
        }
    }
    atomic_fetch_add(&shared_counters[0], 1);
    while (atomic_load(&shared_counters[0]) < 2) {
        CHECK(lull_progress(lull_job_engine(jobs[1])) >= 0);
    }
    for (size_t index = 0; index < 2; index++) {
        job = jobs[index];
        leave();
    }
}

static void a_loop_over_two_jobs_serves_both(void **state)
{
    (void)state;
    run_ranks(2, poll_two_jobs_in_turn);
}

int main(void)
{
    const struct CMUnitTest once[] = {
        cmocka_unit_test(ranges_of_every_size_go_both_ways),
        cmocka_unit_test(put_and_get_work_on_memory_that_a_device_cannot_pin),
        cmocka_unit_test(a_bad_access_is_refused_and_writes_nothing),
        cmocka_unit_test(a_put_is_read_back_only_where_another_rail_could_overtake_it),
        cmocka_unit_test(a_lock_made_of_atomics_works),
        cmocka_unit_test(a_loop_of_flushes_serves_other_hosts),
        cmocka_unit_test(a_callback_may_flush_if_nothing_is_in_flight),
        cmocka_unit_test(a_loop_over_two_jobs_serves_both),
        cmocka_unit_test(an_access_that_times_out_releases_the_callers_memory),
        cmocka_unit_test(a_busy_rank_delays_no_access_to_another),
    };
    const struct CMUnitTest also_sleeping[] = {
        cmocka_unit_test(atomics_from_everywhere_lose_no_update),
        cmocka_unit_test(a_completed_put_comes_before_the_next_message),
        cmocka_unit_test(quiesce_waits_for_what_callbacks_begin),
    };
    return TEST_RUN_UNDER("auto", once) + TEST_RUN_UNDER("auto sleep", also_sleeping);
}
