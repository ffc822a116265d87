/* Rank 0 aborts the job, while the others are blocked. */
#include "common.h"

int main(void)
{
    start(MPI_THREAD_SINGLE);
    MPI_Barrier(WORLD);
    if (rank == 0) {
        MPI_Abort(WORLD, 3);
    }
    MPI_Barrier(WORLD);
    return 0;
}
