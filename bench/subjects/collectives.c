/* A rank in a job's barrier and allreduce. */
#include "harness/participant/collective_loop.h"
#include "subjects/subjects.h"

#include <lull/job.h>

static lull_job *job;

static void barrier(void)
{
    subjects_check(lull_job_barrier(job, LULL_FOREVER));
}

static uint64_t sum(uint64_t own)
{
    uint64_t all = 0;
    subjects_check(lull_job_allreduce(job, &own, &all, 1, LULL_UINT64, LULL_SUM, LULL_FOREVER));
    return all;
}

void serve_job_collectives(void)
{
    subjects_check(lull_job_join(NULL, LULL_FOREVER, &job));
    together_serve(&(struct together){barrier, sum, .index = (unsigned)lull_job_rank(job)});
    subjects_check(lull_job_leave(job, LULL_FOREVER));
}
