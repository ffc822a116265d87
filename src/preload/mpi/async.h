/* The progress thread that LULL_MPI_ASYNC adds to each rank. */
#ifndef LULL_MPI_ASYNC_H
#define LULL_MPI_ASYNC_H

#include "preload/mpi/implementation.h"

#include <stdatomic.h>
#include <stdbool.h>

extern __attribute__((visibility("hidden"))) atomic_bool lull_async_running;

static inline bool lull_async_is_running(void)
{
    return atomic_load_explicit(&lull_async_running, memory_order_relaxed);
}

/* Starts the thread. Returns 0 or a positive errno. */
int lull_async_start(const struct lull_mpi_implementation *implementation);

/* Stops the thread, if there is one, and waits until it has ended. */
void lull_async_stop(void);

/*
 * While the thread runs, the wrappers call these before and after each MPI call that is not a test.
 * `has_new_work` says that the call left something for the thread to do.
 */
void lull_async_enter(void);
void lull_async_leave(bool has_new_work);

/*
 * These count the program's open files, whether or not the thread runs. Call the first before a
 * file is opened, and the second once it is closed or has failed to open.
 */
void lull_async_add_file(void);
void lull_async_remove_file(void);

#endif
