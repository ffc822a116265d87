/*
 * Starts large operations on two ranks and watches their buffers without calling MPI, so only a
 * progress thread gets it to the end. With an argument, it exits without MPI_Finalize().
 */
#include "common.h"

#include <unistd.h>

enum {
    LARGE = 1 << 19
};

static double out[LARGE];
static double in[LARGE];

/* Reading a buffer that is still MPI's is the point. */
__attribute__((no_sanitize("thread"))) static void await_value(double value)
{
    const volatile double *watched = in;
    while (watched[0] != value || watched[LARGE - 1] != value) {
        usleep(500);
    }
}

int main(int argc, char **argv)
{
    (void)argv;
    start(MPI_THREAD_SINGLE);
    int level = 0;
    MPI_Query_thread(&level);
    say("multiple %d", level == MPI_THREAD_MULTIPLE);
    if (argc > 1) {
        return 0;
    }
    for (int index = 0; index < LARGE; index++) {
        out[index] = rank + 1;
    }
    MPI_Request requests[2];
    MPI_Status statuses[2];
    MPI_Irecv(in, LARGE, MPI_DOUBLE, 1 - rank, 0, WORLD, &requests[0]);
    MPI_Isend(out, LARGE, MPI_DOUBLE, 1 - rank, 0, WORLD, &requests[1]);
    await_value(2 - rank);
    MPI_Waitall(2, requests, statuses);
    say("transfer");
    MPI_Iallreduce(out, in, LARGE, MPI_DOUBLE, MPI_SUM, WORLD, requests);
    await_value(3);
    MPI_Wait(requests, statuses);
    say("iallreduce");
    MPI_Finalize();
    return 0;
}
