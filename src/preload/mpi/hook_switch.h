/*
 * Switches the library's hooks off during a loop of MPI_Test() and similar calls. The hooks cost as
 * much as the test itself, and a call that never blocks does not need them. They go off at some
 * point in such a loop, and the next call of any other kind switches them on again.
 */
#ifndef LULL_MPI_HOOK_SWITCH_H
#define LULL_MPI_HOOK_SWITCH_H

#include "sys/cpu.h"

/* The function that switches the hooks, or NULL if they must stay on. */
extern __attribute__((visibility("hidden"))) _Atomic(void (*)(bool is_on)) lull_mpi_hook_switch;
extern __attribute__((visibility("hidden"))) atomic_bool lull_mpi_hooks_are_off;

void lull_mpi_switch_hooks(bool is_on);

static inline void lull_mpi_ensure_hooks_on(void)
{
    if (LULL_UNLIKELY(LULL_GET(&lull_mpi_hooks_are_off))) {
        lull_mpi_switch_hooks(true);
    }
}

#endif
