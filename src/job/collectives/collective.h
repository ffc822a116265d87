/* The barrier, for the calls that include one. */
#ifndef LULL_JOB_COLLECTIVES_COLLECTIVE_H
#define LULL_JOB_COLLECTIVES_COLLECTIVE_H

#include "job/collectives/call.h"

/* Runs or resumes the barrier call that the caller has begun, and ends it. */
int lull_collectives_barrier(lull_job *job, uint64_t deadline);

#endif
