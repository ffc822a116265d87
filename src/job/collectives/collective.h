/* The state of a rank's collective calls, and the collective part of leaving a job. */
#ifndef LULL_JOB_COLLECTIVES_COLLECTIVE_H
#define LULL_JOB_COLLECTIVES_COLLECTIVE_H

#include "job/job.h"

/*
 * Allocates the job's `collectives`, which the caller releases with free(). `memory` is the zeroed
 * shared memory whose size lull_intra_node_shared_bytes() gives.
 */
int lull_collectives_open(lull_job *job, void *memory);

/* Enables the inter-node collectives, once the network transport has started. */
int lull_collectives_connect(lull_job *job);

/* Makes the calling thread the only one in a collective call, or returns -EBUSY or -EDEADLK. */
int lull_collectives_acquire(struct lull_collectives *collectives);

/*
 * Quiesces the job, and returns once no other rank needs anything more from this one. The caller
 * must have acquired the collectives.
 */
int lull_collectives_leave(lull_job *job, uint64_t deadline);

#endif
