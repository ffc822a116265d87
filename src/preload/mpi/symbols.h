/* Looks up the symbols of the MPI library and of the libraries that it depends on. */
#ifndef LULL_MPI_SYMBOLS_H
#define LULL_MPI_SYMBOLS_H

#include "preload/common/object.h"

/* Selects the library that the lookups below search. Returns false if it cannot be opened. */
bool lull_mpi_symbols_open(const struct lull_object *library);

/*
 * Each returns the definition that the library itself would use, or NULL if there is none. For a
 * function that lull wraps, that is the original and not the wrapper.
 */
void *lull_mpi_variable(const char *name);
lull_function lull_mpi_function(const char *name);

#endif
