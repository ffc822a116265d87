/* What the launcher has told this process, which holds before MPI starts and without a world. */
#ifndef LULL_PRELOAD_LAUNCHER_H
#define LULL_PRELOAD_LAUNCHER_H

#include <stdbool.h>
#include <stdint.h>

/* Gives a number that the job's ranks on this host have in common. False without a launcher. */
bool lull_launcher_job(uint64_t *job);

/* 0 and 1 without a launcher. */
int lull_launcher_rank(void);
int lull_launcher_size(void);

#endif
