/*
 * Prevents a hang in receives from MPI_ANY_SOURCE in MPICH 4.3 to 5.0.2 over UCX. The .c file
 * describes the fault.
 */
#ifndef LULL_MPI_MPICH5_ANY_SOURCE_H
#define LULL_MPI_MPICH5_ANY_SOURCE_H

#include "preload/common/hooks.h"
#include "sys/cpu.h"

/* Installs the workaround. Call it before MPI starts. lookup() finds the functions of UCX. */
void lull_mpich5_fix_any_source(const struct lull_object *library, lull_lookup_fn lookup);

/* The list of completions whose callbacks have been deferred, newest first. */
extern __attribute__((visibility("hidden"))) _Atomic(struct lull_completion *) lull_mpich_deferred;

/*
 * Runs the deferred callbacks of one UCX worker, and returns whether there were any. The hook of
 * UCX's poll calls it whenever the list is not empty.
 */
bool lull_mpich5_run_deferred(void *worker);

#endif
