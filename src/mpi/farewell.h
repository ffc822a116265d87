/* Keeping MPICH from hanging when it ends over UCX. */
#ifndef LULL_MPI_FAREWELL_H
#define LULL_MPI_FAREWELL_H

#include "mpi/slots.h"
#include "sys/cpu.h"

/* The first worker that the library has polled, until it is destroyed. */
extern __attribute__((visibility("hidden"))) _Atomic(void *) lull_farewell_worker;

void lull_farewell_hook(const struct link_map *library);

static inline void lull_farewell_note(void *worker)
{
    if (LULL_UNLIKELY(atomic_load_explicit(&lull_farewell_worker, memory_order_relaxed) == NULL)) {
        atomic_store_explicit(&lull_farewell_worker, worker, memory_order_relaxed);
    }
}

#endif
