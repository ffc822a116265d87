/* MPI beside OpenSHMEM, whose private contexts are polled only by their own waits. */
#include "common.h"

#include <shmem.h>
#include <unistd.h>

int main(void)
{
    static long word = 7;
    shmem_ctx_t context;
    start(MPI_THREAD_SINGLE);
    shmem_init();
    require(shmem_ctx_create(SHMEM_CTX_PRIVATE, &context) == 0, "no context");
    shmem_barrier_all();
    if (rank == 0) {
        print_line("fetched %ld", shmem_ctx_long_atomic_fetch_add(context, &word, 1, 1));
    }
    shmem_barrier_all();
    MPI_Barrier(WORLD);
    /* Open MPI 4.1 crashes as it ends OpenSHMEM, with or without lull. */
    _exit(0);
}
