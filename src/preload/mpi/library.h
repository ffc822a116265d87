/* Identifies the program's MPI library, and installs the hooks that suit it. */
#ifndef LULL_MPI_LIBRARY_H
#define LULL_MPI_LIBRARY_H

#include "preload/mpi/implementation.h"

/*
 * Hooks the library's polls and returns its implementation, or NULL if lull does not know this
 * library or this build of it. In either case `title` receives the library's name and version.
 */
const struct lull_mpi_implementation *lull_mpi_hook_library(const struct lull_object *library,
                                                            char *title, size_t size);

/* Returns the value of MPI_THREAD_MULTIPLE in the library's ABI. */
int lull_mpi_thread_multiple(const struct lull_object *library);

#endif
