/* The collective part of leaving a job. */
#ifndef LULL_JOB_COLLECTIVES_QUIESCE_H
#define LULL_JOB_COLLECTIVES_QUIESCE_H

#include "job/collectives/call.h"

/*
 * Quiesces the job, and returns once no other rank needs anything more from this one. The caller
 * must have acquired the collectives.
 */
int lull_collectives_leave(lull_job *job, uint64_t deadline);

#endif
