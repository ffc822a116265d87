/*
 * Reads what the MPI launcher has put in the environment. Unlike MPI's own calls, this works before
 * MPI starts, and in programs that use sessions and have no MPI_COMM_WORLD.
 */
#ifndef LULL_PRELOAD_LAUNCHER_H
#define LULL_PRELOAD_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Sets `job` to a number that the job's ranks on this host share. Returns false without a launcher.
 */
bool lull_launcher_job(uint64_t *job);

/* Without a launcher, the rank is 0 and the size is 1. */
int lull_launcher_rank(void);
int lull_launcher_size(void);

#endif
