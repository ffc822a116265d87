/* A rank of a lull job that runs the benchmark of collectives. */
#include "harness/participant/collective_loop.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/job.h>

static lull_job *job;

static void barrier(void)
{
    must_succeed(lull_job_barrier(job, LULL_FOREVER));
}

static uint64_t sum(uint64_t value)
{
    uint64_t total = 0;
    must_succeed(lull_job_allreduce(job, &value, &total, 1, LULL_UINT64, LULL_SUM, LULL_FOREVER));
    return total;
}

static void allgather(const void *input, void *output, size_t size)
{
    must_succeed(lull_job_allgather(job, input, output, size, LULL_FOREVER));
}

static void alltoall(const void *input, void *output, size_t size)
{
    must_succeed(lull_job_alltoall(job, input, output, size, LULL_FOREVER));
}

void serve_job_collectives(void)
{
    must_succeed(lull_job_join(NULL, LULL_FOREVER, &job));
    collective_loop_serve(&(struct collective_loop){barrier, sum, allgather, alltoall,
                                                    .index = (unsigned)lull_job_rank(job)});
    must_succeed(lull_job_leave(job, LULL_FOREVER));
}
