/* Joins the ranks of a test, and makes and checks patterns. */
#include "job/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

lull_job *job;
int my_rank;
int job_size;
atomic_uint received;

static struct plan current_plan;

void join(lull_job_options options)
{
    options.size = sizeof options;
    int result = lull_job_join(&options, LULL_FOREVER, &job);
    if (result != 0) {
        (void)fprintf(stderr, "%s\n", lull_last_error());
    }
    CHECK(result == 0);
    my_rank = lull_job_rank(job);
    job_size = lull_job_size(job);
}

void leave(void)
{
    CHECK(lull_job_leave(job, LULL_FOREVER) == 0);
    job = NULL;
}

void barrier(void)
{
    CHECK(lull_job_barrier(job, LULL_FOREVER) == 0);
}

void quiesce(void)
{
    CHECK(lull_job_quiesce(job, LULL_FOREVER) == 0);
}

void send_bytes(int rank, unsigned handler, const void *data, size_t size, unsigned flags)
{
    CHECK(lull_send(job, rank, handler, data, size, flags, LULL_FOREVER) == 0);
}

void progress_to(const atomic_uint *value, unsigned minimum)
{
    struct test_threshold threshold = {value, minimum};
    CHECK(lull_progress_until(lull_job_engine(job), test_threshold_reached, &threshold,
                              LULL_FOREVER) == 0);
}

int next_rank(void)
{
    return (my_rank + 1) % job_size;
}

bool is_local(int rank)
{
    return lull_job_host_of(job, rank) == lull_job_host_of(job, my_rank);
}

bool test_is_slow(void)
{
    return TEST_UNDER_TSAN || getenv("TEST_SLOW") != NULL;
}

void run_ranks(int ranks, void (*run)(int rank))
{
    atomic_store(&received, 0);
    launch(ranks, run);
}

void start_progress_if_networked(void)
{
    CHECK(lull_job_host_count(job) == 1 ||
          lull_progress_thread_start(lull_job_engine(job), NULL) == 0);
}

static void follow_plan(int rank)
{
    join((lull_job_options){
        .handlers = current_plan.handlers,
        .handler_count = TEST_COUNT(current_plan.handlers),
        .arg = &received,
        .queue_size = current_plan.queue_size,
        .backlog_size = current_plan.backlog_size,
        .segment_size = current_plan.segment_size,
    });
    CHECK(my_rank == rank && job_size == current_plan.ranks);
    current_plan.run();
    leave();
}

void run_plan(struct plan plan)
{
    current_plan = plan;
    run_ranks(plan.ranks, follow_plan);
}

/* Patterns repeat, so that long ones are fast to make. A prime period exposes shifted data. */
enum {
    PERIOD = 4093
};

static void fill_period(unsigned char *period, size_t size, uint64_t key)
{
    uint64_t random = key << 32 ^ size;
    for (size_t offset = 0; offset < size && offset < PERIOD; offset += sizeof(uint64_t)) {
        uint64_t word = test_random(&random);
        memcpy(period + offset, &word, sizeof word);
    }
}

void pattern_fill(void *data, size_t size, uint64_t key)
{
    unsigned char period[PERIOD + sizeof(uint64_t)];
    fill_period(period, size, key);
    for (size_t offset = 0; offset < size; offset += PERIOD) {
        memcpy((char *)data + offset, period, size - offset < PERIOD ? size - offset : PERIOD);
    }
}

bool pattern_matches(const void *data, size_t size, uint64_t key)
{
    unsigned char period[PERIOD + sizeof(uint64_t)];
    fill_period(period, size, key);
    for (size_t offset = 0; offset < size; offset += PERIOD) {
        size_t length = size - offset < PERIOD ? size - offset : PERIOD;
        if (memcmp((const char *)data + offset, period, length) != 0) {
            return false;
        }
    }
    return true;
}

void *pattern_create(size_t size, uint64_t key)
{
    void *data = test_allocate(size);
    pattern_fill(data, size, key);
    return data;
}

void check_pattern(lull_job *from, const lull_message *message, void *arg)
{
    CHECK(from == job && arg == &received && (uintptr_t)message->data % 8 == 0);
    CHECK(pattern_matches(message->data, message->size, (uint64_t)message->rank));
    atomic_fetch_add(&received, 1);
}

int send_pattern(int rank, unsigned handler, size_t size, unsigned flags, uint64_t deadline)
{
    void *data = pattern_create(size, (uint64_t)my_rank);
    int result = lull_send(job, rank, handler, data, size, flags, deadline);
    explicit_bzero(data, size);
    free(data);
    return result;
}
