/* Joining through the caller's all-gather, and refusing launches that lull cannot join. */
#include "job/fixture.h"

#include <errno.h>
#include <string.h>

enum {
    RANKS = 4,
    MAX_GATHERED_BYTES = 2048
};

/* An all-gather in shared memory. The ranks from 1 on are a group, and rank 0 is not in it. */
static struct {
    atomic_uint arrivals;
    char inputs[RANKS][MAX_GATHERED_BYTES];
} * group;

static unsigned barriers;

static void meet(void)
{
    atomic_fetch_add(&group->arrivals, 1);
    test_await(&group->arrivals, ++barriers * (RANKS - 1));
}

static int allgather(const void *input, void *output, size_t size, void *place)
{
    CHECK(size <= MAX_GATHERED_BYTES);
    memcpy(group->inputs[*(int *)place], input, size);
    meet();
    for (size_t rank = 0; rank < RANKS - 1; rank++) {
        memcpy((char *)output + rank * size, group->inputs[rank], size);
    }
    meet();
    return 0;
}

static void join_a_group_and_then_all(int rank)
{
    int place = RANKS - 1 - rank;
    if (rank != 0) {
        join((lull_job_options){.allgather = allgather,
                                .allgather_arg = &place,
                                .rank = place,
                                .rank_count = RANKS - 1});
        int32_t sum = rank;
        CHECK(my_rank == place && job_size == RANKS - 1);
        CHECK(lull_job_allreduce(job, &sum, &sum, 1, LULL_INT32, LULL_SUM, LULL_FOREVER) == 0 &&
              sum == 1 + 2 + 3);
        leave();
    }
    join((lull_job_options){0});
    CHECK(my_rank == rank && job_size == RANKS);
    leave();
}

static void some_ranks_can_make_a_job_of_their_own(void **state)
{
    (void)state;
    group = test_shared_create(sizeof *group);
    run_ranks(RANKS, join_a_group_and_then_all);
    test_shared_destroy(group, sizeof *group);
}

static int gather_nothing(const void *input, void *output, size_t size, void *result)
{
    (void)input;
    (void)output;
    (void)size;
    return *(int *)result;
}

static void a_faulty_allgather_is_an_error(void **state)
{
    (void)state;
    int result = 0;
    lull_job_options options = {.size = sizeof options,
                                .allgather = gather_nothing,
                                .allgather_arg = &result,
                                .rank = 2,
                                .rank_count = 2};
    CHECK_ERROR(lull_job_join(&options, LULL_FOREVER, &job), -EINVAL, "rank_count");
    options.rank = 0;
    CHECK_ERROR(lull_job_join(&options, LULL_FOREVER, &job), -EINVAL, "rank 0's bytes");
    result = 15;
    CHECK_ERROR(lull_job_join(&options, LULL_FOREVER, &job), -EIO, "returned 15");
}

static void several_tasks_never_become_jobs_of_one_unasked(void **state)
{
    (void)state;
    static const char *const launches[][3] = {{"SLURM_STEP_NUM_TASKS", "2", "1"},
                                              {"FLUX_JOB_SIZE", "64", "1"},
                                              {"PMI_SIZE", "2", "1"},
                                              {"PMI_ID", "1", "0"},
                                              {"PALS_RANKID", "1", "0"},
                                              {"OMPI_COMM_WORLD_SIZE", "2", "1"}};
    for (size_t index = 0; index < TEST_COUNT(launches); index++) {
        const char *variable = launches[index][0];
        test_setenv(variable, launches[index][1]);
        CHECK_ERROR(lull_job_join(NULL, LULL_FOREVER, &job), -ENOTSUP, variable);
        CHECK(strstr(lull_last_error(), "LULL_SIZE=1 asks for a job of one") != NULL);
        test_setenv("LULL_SIZE", "1");
        join((lull_job_options){0});
        leave();
        test_setenv("LULL_SIZE", NULL);
        test_setenv(variable, launches[index][2]);
        join((lull_job_options){0});
        leave();
        test_setenv(variable, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(some_ranks_can_make_a_job_of_their_own),
        cmocka_unit_test(a_faulty_allgather_is_an_error),
        cmocka_unit_test(several_tasks_never_become_jobs_of_one_unasked),
    };
    return TEST_RUN_UNDER("auto", tests);
}
