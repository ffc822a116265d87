/* MPI and OpenMP: each rank's team computes, and waits while its main thread communicates. */
#include "common.h"

#include <inttypes.h>

enum {
    VALUES = 512,
    ROUNDS = 4
};

int main(void)
{
    static double own[VALUES];
    static double sums[VALUES];
    start(MPI_THREAD_FUNNELED);
    fill(own, VALUES, (uint64_t)rank);
#pragma omp parallel num_threads(2)
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp master
        MPI_Allreduce(own, sums, VALUES, MPI_DOUBLE, MPI_SUM, WORLD);
#pragma omp barrier
#pragma omp for
        for (int i = 0; i < VALUES; i++)
            own[i] += sums[VALUES - 1 - i] / 3;
    }
    print_line("%016" PRIx64 " %016" PRIx64, digest(own, sizeof own), digest(sums, sizeof sums));
    MPI_Finalize();
    return 0;
}
