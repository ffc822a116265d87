/* The hooks for MPICH 4 and 5 with the ch4 device. */
#ifndef LULL_MPI_MPICH_H
#define LULL_MPI_MPICH_H

#include "preload/mpi/implementation.h"

extern const struct lull_mpi_implementation lull_mpich;

#endif
