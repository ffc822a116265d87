/* What differs between the MPI implementations that lull knows, as a table of operations. */
#ifndef LULL_MPI_IMPLEMENTATION_H
#define LULL_MPI_IMPLEMENTATION_H

#include "preload/common/object.h"

/* MPI_SUCCESS has this value in every ABI. */
enum {
    LULL_MPI_SUCCESS = 0
};

#define LULL_MPI_RELEASE(major, minor) (100 * (major) + (minor))

struct lull_mpi_implementation {
    /* The text before the version number in the result of MPI_Get_library_version(). */
    const char *banner;
    /* Hooks the library's polls before MPI starts. Returns false if this build cannot be hooked. */
    bool (*hook)(const struct lull_object *library, long release);
    /* Optional. Runs after each successful MPI_Init(), MPI_Init_thread() or MPI_Session_init(). */
    void (*after_init)(void);
    /* Runs the library's progress engine once. The progress thread calls it in a loop. */
    void (*poll)(void);
    /* Optional. A thread of the program calls these before and after the progress thread runs. */
    void (*async_setup)(void);
    void (*async_teardown)(void);
    /* Whether it is unsafe for the progress thread to poll while the program has a file open. */
    bool files_forbid_async;
};

#endif
