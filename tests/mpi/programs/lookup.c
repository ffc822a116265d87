/* A module for load.c that blocks in a function which it has from dlsym(), as Julia does. */
#include "common.h"

#include <dlfcn.h>

int greet(bool awaits_sleep);
int greet(bool awaits_sleep)
{
    /* This one has no wrapper, so it shows where the library is. */
    union {
        int (*function)(MPI_Comm communicator, int *rank);
        void *address;
    } inside = {MPI_Comm_rank};
    Dl_info library;
    require(dladdr(inside.address, &library) != 0, "the library is nowhere");
    void *handle = dlopen(library.dli_fname, RTLD_LAZY);
    int (*init)(int *argc, char ***argv) = NULL;
    int (*barrier)(MPI_Comm communicator) = NULL;
    *(void **)&init = dlsym(handle, "MPI_Init");
    *(void **)&barrier = dlsym(handle, "MPI_Barrier");
    require(init != NULL && barrier == MPI_Barrier, "a function has two addresses");
    init(NULL, NULL);
    MPI_Comm_rank(WORLD, &rank);
    pid_t waiter = thread_of(1);
    if (rank == 0 && awaits_sleep) {
        await_sleeps(waiter);
    }
    barrier(WORLD);
    if (rank == 1) {
        say("slept in a function from dlsym");
    }
    return MPI_Finalize();
}
