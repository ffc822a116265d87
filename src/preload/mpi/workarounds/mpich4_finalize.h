/* Prevents a hang in MPI_Finalize() of MPICH 4.0 over UCX. The .c file describes the fault. */
#ifndef LULL_MPI_MPICH4_FINALIZE_H
#define LULL_MPI_MPICH4_FINALIZE_H

#include "preload/common/hooks.h"
#include "sys/cpu.h"
#include "sys/thread.h"

/* Installs the workaround. Call it before MPI starts. lookup() finds the functions of UCX. */
void lull_mpich4_fix_finalize(const struct lull_object *library, lull_lookup_fn lookup);

/* The UCX worker to poll during MPI_Finalize(). The hook of UCX's poll sets it while it is NULL. */
extern __attribute__((visibility("hidden"))) _Atomic(void *) lull_mpich_first_worker;

/* The wrappers set this while the thread is in a call that may shut MPI down. */
extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL bool lull_mpi_is_finalizing;

#endif
