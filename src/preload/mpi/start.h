/* Finding the MPI library, and starting and ending MPI. */
#ifndef LULL_MPI_START_H
#define LULL_MPI_START_H

#include "preload/common/object.h"

/* Whenever objects have been loaded. It wraps the calls of an MPI library that is among them. */
void lull_mpi_find(void);

#endif
