/* A module for load.c that blocks in a function which it has from dlsym(), as Julia does. */
#include "common.h"

#include <dlfcn.h>

int greet(bool awaits_sleep);
int greet(bool awaits_sleep)
{
    /* MPI_Comm_rank() has no wrapper, so its address lies in the MPI library itself. */
    union {
        int (*function)(MPI_Comm communicator, int *rank);
        void *address;
    } inside = {MPI_Comm_rank};
    Dl_info library;
    require(dladdr(inside.address, &library) != 0, "dladdr() cannot find the MPI library");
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
        print_line("slept in a function from dlsym");
    }
    return MPI_Finalize();
}
