/* What segments cost on one host: wake-ups, core dumps, and the limit on the size of files. */
#include "job/fixture.h"

#include <lull/counters.h>

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

enum {
    SEGMENT = 64 << 20,
    ACCESSES = 100
};

/* Rank 1 sleeps in a barrier while it gets puts, and on a condition while its word is only read. */
static void access_a_sleeping_rank(void)
{
    uint64_t sleeps = lull_counter_read(LULL_COUNTER_SLEEPS);
    for (uint64_t value = 0; my_rank == 0 && value < ACCESSES; value++) {
        test_sleep(100 * TEST_US);
        CHECK(lull_put(job, 1, 0, &value, sizeof value, LULL_FOREVER) == 0);
    }
    barrier();
    for (uint64_t value = 0; my_rank == 0 && value < ACCESSES; value++) {
        test_sleep(100 * TEST_US);
        CHECK(lull_fetch_add(job, 1, 0, 0, NULL, LULL_FOREVER) == 0);
        CHECK(lull_get(job, 1, 8, &(char){0}, 1, LULL_FOREVER) == 0);
    }
    send_bytes(next_rank(), 0, NULL, 0, 0);
    progress_to(&received, 1);
    CHECK(lull_counter_read(LULL_COUNTER_SLEEPS) - sleeps < ACCESSES / 2);
}

static void only_writes_that_may_end_a_wait_wake_it(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2,
                           .run = access_a_sleeping_rank,
                           .handlers = {check_pattern},
                           .segment_size = SEGMENT});
}

static void check_mappings(void)
{
    char line[1024];
    FILE *file = fopen("/proc/self/smaps", "re");
    CHECK(file != NULL);
    unsigned mappings = 0;
    for (bool is_shared = false; fgets(line, sizeof line, file) != NULL;) {
        is_shared |= strstr(line, "memfd:lull-job") != NULL;
        if (is_shared && strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0) {
            CHECK(strstr(line, " dd") != NULL);
            mappings++;
            is_shared = false;
        }
    }
    CHECK(fclose(file) == 0 && mappings > 0);
}

static void core_dumps_leave_out_shared_memory(void **state)
{
    (void)state;
    run_plan((struct plan){.ranks = 2, .run = check_mappings, .segment_size = SEGMENT});
}

static rlim_t file_limit;

static void join_under_the_limit(int rank)
{
    (void)rank;
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){file_limit, file_limit}) == 0);
    const lull_job_options options = {.size = sizeof options, .segment_size = SEGMENT};
    CHECK_ERROR(lull_job_join(&options, LULL_FOREVER, &job), -EFBIG, "ulimit -f");
}

static void the_limit_on_files_is_an_error_and_no_signal(void **state)
{
    (void)state;
    /* The first is too small for the queues, and the second only for the segments. */
    for (file_limit = SEGMENT / 64; file_limit <= SEGMENT; file_limit *= 64) {
        run_ranks(3, join_under_the_limit);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_writes_that_may_end_a_wait_wake_it),
        cmocka_unit_test(core_dumps_leave_out_shared_memory),
        cmocka_unit_test(the_limit_on_files_is_an_error_and_no_signal),
    };
    return TEST_RUN_UNDER("sleep", tests);
}
