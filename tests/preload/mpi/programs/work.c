/* Tests a request that cannot end yet, between pieces of work of argv[1] nanoseconds. */
#include "common.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

enum {
    PIECES = 30000
};

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static uint64_t count_spins_and_sleeps(void)
{
    /* Yields are not counted: the rank may yield to the ranks of other tests. */
    return read_counter(LULL_COUNTER_SPINS) + read_counter(LULL_COUNTER_SLEEPS);
}

int main(int argc, char **argv)
{
    require(argc == 2, "it takes the length of a piece of work");
    int64_t piece_ns = strtol(argv[1], NULL, 10);
    start(MPI_THREAD_SINGLE);
    int word = 0;
    int done = 0;
    MPI_Request request;
    MPI_Irecv(&word, 1, MPI_INT, rank, 0, WORLD, &request);
    uint64_t steps = count_spins_and_sleeps();
    for (int piece = 0; piece < PIECES; piece++) {
        for (int64_t end = now() + piece_ns; now() < end;) {
        }
        MPI_Test(&request, &done, MPI_STATUS_IGNORE);
    }
    steps = count_spins_and_sleeps() - steps;
    MPI_Send(&(int){5}, 1, MPI_INT, rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    print_line("got %d after %" PRIu64 " spins and sleeps", word, steps);
    MPI_Finalize();
    return 0;
}
