/* Finds the MPI library, and wraps the calls that start and end MPI. */
#ifndef LULL_MPI_START_H
#define LULL_MPI_START_H

#include "preload/common/object.h"

/* Call it whenever objects have been loaded. If one is an MPI library, it wraps its functions. */
void lull_mpi_find(void);

#endif
