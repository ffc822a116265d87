/* The hooks for Open MPI 4 and 5. */
#ifndef LULL_MPI_OPENMPI_H
#define LULL_MPI_OPENMPI_H

#include "preload/mpi/implementation.h"

extern const struct lull_mpi_implementation lull_open_mpi;

#endif
