/* The program's MPI library: finding its functions, and what differs between the known ones. */
#ifndef LULL_MPI_LIBRARY_H
#define LULL_MPI_LIBRARY_H

#include "mpi/slots.h"

#include <stddef.h>

#define LULL_MPI_EXPORT __attribute__((visibility("default")))

/* The same in both libraries. */
enum {
    LULL_MPI_SUCCESS = 0,
    LULL_MPI_THREAD_MULTIPLE = 3
};

struct lull_mpi_flavour {
    const char *banner; /* what comes before the number in MPI_Get_library_version() */
    /* Hooks the library's idle passes, before it starts. False if this build has no such place. */
    bool (*hook)(const struct link_map *library);
    /* Optional: after each time that it has started. */
    void (*started)(void);
    /* For the progress thread. The first and the last are optional, and run on the program's. */
    void (*begin_passes)(void);
    void (*make_pass)(void);
    void (*end_passes)(void);
    bool files_bar_passes; /* no second thread may make one while a file is open */
};

extern const struct lull_mpi_flavour lull_open_mpi;
extern const struct lull_mpi_flavour lull_mpich;

/* What a call of `name` from `caller` would have reached without the preload, or NULL. */
lull_function lull_mpi_next(const char *name, const void *caller);

/*
 * Finds the MPI library of the code at `caller`, and hooks it. Returns NULL if it is not a known
 * one, and in any case puts what it calls itself in `title`.
 */
const struct lull_mpi_flavour *lull_mpi_recognise(const void *caller, char *title, size_t size);

/* After that: a symbol as the library itself finds it, or NULL. Neither is ever the preload's. */
void *lull_mpi_variable(const char *name);
lull_function lull_mpi_function(const char *name);

bool lull_mpi_is_in_library(lull_function function);

/* Whether the program's calls of `name` reach the library's own function, and not a profiler's. */
bool lull_mpi_is_own(const char *name);

/* Whether `function`, which is called `name`, is in an object that calls its PMPI twin. */
bool lull_mpi_is_profiler(lull_function function, const char *name);

/* Calls visit() for each loaded object, with a handle for dlsym(), until it returns true. */
void lull_objects_visit(bool (*visit)(void *handle, void *arg), void *arg);

#endif
