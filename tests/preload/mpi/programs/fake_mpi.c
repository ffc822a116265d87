/*
 * A fake MPI library for one rank, which lull does not know. It reports FAKE_VERSION as its
 * version.
 */
#include "fake_mpi.h"

#include <stdlib.h>
#include <string.h>

int MPI_Init(void *argc, void *argv)
{
    return argc == argv ? 0 : 1;
}

/* Some profilers define this too. */
int PMPI_Init(void *argc, void *argv) __attribute__((alias("MPI_Init")));

#ifndef STUBS
int PMPI_Get_library_version(char *version, int *length)
{
    const char *text = getenv("FAKE_VERSION");
    *length = (int)(stpcpy(version, text != NULL ? text : "") - version);
    return 0;
}
#endif

int MPI_Sendrecv(const int *out, int count, int type, int to, int tag, int *in, int room,
                 int in_type, int from, int in_tag, int communicator, int *status)
{
    *in = *out;
    *status = count + 2 * (type + 2 * (to + 2 * (tag + 2 * (room + 2 * in_type))));
    return from + 2 * (in_tag + 2 * communicator);
}

int MPI_Test(int *request, int *flag, int *status)
{
    *flag = --*request == 0;
    ++*status;
    return 0;
}

int MPI_Finalize(void)
{
    return 42;
}
