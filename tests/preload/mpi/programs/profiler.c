/* A PMPI profiler. It says which calls it sees, and from which file each came. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void report_call(const char *name, const void *caller)
{
    Dl_info place;
    const char *file = dladdr(caller, &place) != 0 ? basename(place.dli_fname) : "nowhere";
    dprintf(STDOUT_FILENO, "profiler: %s from %s\n", name, file);
}

int MPI_Init(int *argc, char ***argv)
{
    dprintf(STDOUT_FILENO, "profiler: MPI_Init\n");
    return PMPI_Init(argc, argv);
}

int MPI_Send(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm)
{
    report_call(__func__, __builtin_return_address(0));
    return PMPI_Send(buf, count, datatype, dest, tag, comm);
}

int MPI_Recv(void *buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status *status)
{
    report_call(__func__, __builtin_return_address(0));
    return PMPI_Recv(buf, count, datatype, source, tag, comm, status);
}

/* If lull probed for itself, it would show here. */
int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    report_call(__func__, __builtin_return_address(0));
    return PMPI_Iprobe(source, tag, comm, flag, status);
}

int MPI_Finalize(void)
{
    dprintf(STDOUT_FILENO, "profiler: MPI_Finalize\n");
    return PMPI_Finalize();
}
