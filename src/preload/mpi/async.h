/* The progress thread of LULL_MPI_ASYNC. */
#ifndef LULL_MPI_ASYNC_H
#define LULL_MPI_ASYNC_H

#include "preload/mpi/library.h"

#include <stdatomic.h>
#include <stdbool.h>

extern __attribute__((visibility("hidden"))) atomic_bool lull_async_is_on;

static inline bool lull_async_runs(void)
{
    return atomic_load_explicit(&lull_async_is_on, memory_order_relaxed);
}

/* Returns 0 or an errno. */
int lull_async_start(const struct lull_mpi_flavour *flavour);

/* Returns once the thread, if there is one, has ended. */
void lull_async_stop(void);

/* Around each of the program's calls while the thread runs. */
void lull_async_enter(void);
void lull_async_leave(bool has_started_something);

/* Before a file is opened, and once it is closed or has failed to open; with a thread or not. */
void lull_async_add_file(void);
void lull_async_remove_file(void);

#endif
