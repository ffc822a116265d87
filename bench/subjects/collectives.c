/* A rank of a lull job that runs the benchmark of barriers and allreduces. */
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

void serve_job_collectives(void)
{
    must_succeed(lull_job_join(NULL, LULL_FOREVER, &job));
    collective_loop_serve(
        &(struct collective_loop){barrier, sum, .index = (unsigned)lull_job_rank(job)});
    must_succeed(lull_job_leave(job, LULL_FOREVER));
}
