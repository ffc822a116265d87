/* Freeing a job. Tests call this directly, to simulate the death of a rank. */
#ifndef LULL_JOB_JOIN_H
#define LULL_JOB_JOIN_H

#include <lull/job.h>

/*
 * Frees a job, however far its join has come, without announcing anything to the other ranks. It
 * preserves the calling thread's error message.
 */
void lull_job_free(lull_job *job);

#endif
