/* Rank 0 hands out tasks of uneven size, one at a time, and otherwise waits for any result. */
#include "common.h"

/*
 * Tasks are numbered from 1. Task 0 tells a worker to stop, and a worker sends the result 0 to
 * request its first task.
 */
static uint64_t run_master(const struct pattern_run *run)
{
    uint64_t tasks = 0;
    uint64_t missing = 0;
    bool is_over = false;
    for (int workers = world_size - 1; workers > 0;) {
        uint64_t result = 0;
        MPI_Status status;
        MPI_Recv(&result, 1, MPI_UINT64_T, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &status);
        uint64_t task = 0;
        if (is_over) {
            workers--;
        } else {
            is_over = run->is_last(tasks);
            task = ++tasks;
        }
        missing += task * task - result;
        MPI_Send(&task, 1, MPI_UINT64_T, status.MPI_SOURCE, 0, MPI_COMM_WORLD);
    }
    check(missing == 0, "a result is wrong or missing");
    return tasks;
}

static uint64_t run_worker(const struct pattern_run *run)
{
    for (uint64_t result = 0;;) {
        uint64_t task = 0;
        MPI_Sendrecv(&result, 1, MPI_UINT64_T, 0, 0, &task, 1, MPI_UINT64_T, 0, 0, MPI_COMM_WORLD,
                     MPI_STATUS_IGNORE);
        if (task == 0)
            return 0;
        work(run->work_ns * (1 + task % 3) / 2);
        result = task * task;
    }
}

static uint64_t run_either(const struct pattern_run *run)
{
    return world_rank == 0 ? run_master(run) : run_worker(run);
}

const struct pattern PATTERN_MASTER = {"master", .run = run_either};
