/* Launchers that speak PMI-1 on a socket: MPICH's Hydra, `srun --mpi=pmi2` and Flux. */
#ifndef LULL_JOB_BOOTSTRAP_PMI_H
#define LULL_JOB_BOOTSTRAP_PMI_H

#include "job/bootstrap/launcher.h"

/* Whether the process has inherited the launcher's socket. */
bool lull_pmi_is_offered(void);

/*
 * Whether the process has loaded an MPI or a PMI library. The launcher expects a single client on
 * the socket, so lull then leaves it to that library.
 */
bool lull_pmi_has_other_client(void);

/* Does the work of lull_startup_place() under such a launcher. */
int lull_pmi_place(struct lull_placement *placement, uint64_t deadline);

#endif
