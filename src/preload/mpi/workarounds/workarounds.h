/* Each of these makes up for one version of one library. Its file says what goes wrong without. */
#ifndef LULL_MPI_WORKAROUNDS_H
#define LULL_MPI_WORKAROUNDS_H

#include "preload/common/hooks.h"
#include "sys/cpu.h"

/* Before MPI starts. The hook of the library's UCX polls sets the variable, if it is NULL. */
void lull_mpich4_mend_finalize(const struct lull_object *library);
extern __attribute__((visibility("hidden"))) _Atomic(void *) lull_mpich_first_worker;

/*
 * Before MPI starts. While the list is not empty, the hook of the library's UCX polls calls the
 * second function, which returns whether it has completed any.
 */
void lull_mpich5_mend_any_source(const struct lull_object *library);
bool lull_mpich5_complete_receives(void *worker);
extern __attribute__((
    visibility("hidden"))) _Atomic(struct lull_mpich_completion *) lull_mpich_completions;

/* Whenever objects have been loaded, in any process: it is for mpirun. */
void lull_openmpi4_forward_environment(void);

#endif
