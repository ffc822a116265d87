/* Runs each pattern that is named among the arguments, and says how often each rank slept in it. */
#include "patterns/patterns.h"

#include <lull/counters.h>

#include <dlfcn.h>
#include <err.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    ROUNDS = 3,
    WORK_NS = 10,
    /*
     * Rank 0 starts this late, so that the others wait long enough to sleep if they are allowed to.
     */
    DELAY_US = 30000
};

static bool is_last(uint64_t rounds)
{
    return rounds + 1 >= ROUNDS;
}

static uint64_t count_sleeps(void)
{
    uint64_t (*read_counter)(lull_counter counter) = NULL;
    *(void **)&read_counter = dlsym(RTLD_DEFAULT, "lull_private_mpi_counter");
    if (read_counter == NULL)
        errx(EXIT_FAILURE, "it needs the preload");
    return read_counter(LULL_COUNTER_SLEEPS);
}

int main(int argc, char **argv)
{
    int rank = patterns_init(getenv("TEST_THREADS") != NULL);
    for (int i = 1; i < argc; i++) {
        const struct pattern *pattern = patterns_select(argv[i]);
        MPI_Barrier(MPI_COMM_WORLD);
        if (rank == 0)
            usleep(DELAY_US);
        uint64_t sleeps = count_sleeps();
        uint64_t rounds = pattern->run(&(struct pattern_run){WORK_NS, is_last});
        dprintf(STDOUT_FILENO, "%s %" PRIu64 " %" PRIu64 "\n", argv[i], rounds,
                count_sleeps() - sleeps);
        MPI_Barrier(MPI_COMM_WORLD);
    }
    patterns_finalize();
    return 0;
}
