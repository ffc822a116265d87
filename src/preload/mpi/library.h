/* The program's MPI library: finding its functions, and what differs between the known ones. */
#ifndef LULL_MPI_LIBRARY_H
#define LULL_MPI_LIBRARY_H

#include "preload/common/hooks.h"

/* The same in every ABI. */
enum {
    LULL_MPI_SUCCESS = 0
};

#define LULL_MPI_RELEASE(major, minor) (100 * (major) + (minor))

struct lull_mpi_flavour {
    const char *banner; /* what comes before the number in MPI_Get_library_version() */
    /* Hooks the library's polls, before it starts. False if this build has no place for that. */
    bool (*hook)(const struct lull_object *library, long release);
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

/* Hooks the library. Returns NULL if it is not a known one, and in any case gives its `title`. */
const struct lull_mpi_flavour *lull_mpi_recognise(const struct lull_object *library, char *title,
                                                  size_t size);

/* After that: a symbol as the library itself finds it, or NULL. Neither is ever a wrapper. */
void *lull_mpi_variable(const char *name);
lull_function lull_mpi_function(const char *name);

/* The value of MPI_THREAD_MULTIPLE in the library's ABI. */
int lull_mpi_thread_multiple(void);

#endif
