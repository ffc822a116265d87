/* Keeping MPICH's MPI_Finalize() over UCX from hanging. */
#ifndef LULL_MPI_FAREWELL_H
#define LULL_MPI_FAREWELL_H

#include "mpi/slots.h"

/* Just before MPI_Finalize(), with the UCX worker that the library has been polling. */
void lull_farewell_begin(const struct link_map *library, void *worker);

#endif
