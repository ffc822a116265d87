/* The wrappers of MPI's functions. */
#ifndef LULL_MPI_CALLS_H
#define LULL_MPI_CALLS_H

#include "preload/common/hooks.h"

/* Puts them in the place of those that the library has. False if it may not be changed. */
bool lull_calls_wrap(const struct lull_object *library);

/* The library's own function, or NULL if that name has no wrapper. */
lull_function lull_calls_original(const char *name);

#endif
