/* Each of these makes up for one version of one library. Its file says what goes wrong without. */
#ifndef LULL_MPI_WORKAROUNDS_H
#define LULL_MPI_WORKAROUNDS_H

#include "preload/common/hooks.h"
#include "sys/cpu.h"

/* Before MPI starts. The hook of the library's UCX polls sets the variable, if it is NULL. */
void lull_mpich4_mend_finalize(const struct lull_object *library);
extern __attribute__((visibility("hidden"))) _Atomic(void *) lull_mpich_first_worker;

/* Whenever objects have been loaded, in any process: it is for mpirun. */
void lull_openmpi4_forward_environment(void);

/* Before MPI starts. */
void lull_openmpi4_mend_wait_sync(const struct lull_object *opal);

#endif
