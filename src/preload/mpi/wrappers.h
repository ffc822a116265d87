/* The wrappers of the MPI functions that can wait or send. */
#ifndef LULL_MPI_WRAPPERS_H
#define LULL_MPI_WRAPPERS_H

#include "preload/common/hooks.h"

/*
 * Wraps those functions that the library has. Returns false if its symbol table cannot be written.
 */
bool lull_mpi_wrap(const struct lull_object *library);

/* Returns the library's own function of that name, or NULL if that name has no wrapper. */
lull_function lull_mpi_original(const char *name);

#endif
