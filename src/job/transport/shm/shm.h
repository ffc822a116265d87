/* The transport between the ranks of one host. job/transport/shm/ring.h has its protocol. */
#ifndef LULL_JOB_SHM_SHM_H
#define LULL_JOB_SHM_SHM_H

#include <lull/job.h>

/* The shared memory that it needs. `queue_size` is a power of two. */
size_t lull_shm_bytes(int members, size_t queue_size);

/* Sets the job's `shm`, which the caller destroys even on failure, and adds its source. */
int lull_shm_open(lull_job *job, void *memory, size_t queue_size);

/* Whether all that has come here has been handled; `arrivals` changes with each that comes. */
bool lull_shm_is_idle(const lull_job *job, uint32_t *arrivals);

#endif
