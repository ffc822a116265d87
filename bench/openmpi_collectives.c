/* Open MPI's barrier and allreduce. MPI's errors are fatal. */
#include "party/together.h"

#include <mpi.h>

static void barrier(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

static uint64_t sum(uint64_t own)
{
    uint64_t all = 0;
    MPI_Allreduce(&own, &all, 1, MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD);
    return all;
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    together_serve(&(struct together){barrier, sum, .index = (unsigned)rank});
    MPI_Finalize();
    return 0;
}
