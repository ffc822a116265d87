/*
 * The smallest program that waits: rank 1 receives one message from rank 0. With an argument, rank
 * 0 sends only after it has seen rank 1 sleep.
 */
#include "common.h"

#include <unistd.h>

/* This is separate from main() so that load.c can call it in a module. */
int greet(bool awaits_sleep);
int greet(bool awaits_sleep)
{
    start(MPI_THREAD_SINGLE);
    pid_t waiter = thread_of(1);
    char host[64] = "";
    if (rank == 0) {
        if (awaits_sleep) {
            await_sleeps(waiter);
            /* Its sleeps may be short, and a trace records only waits of 1 ms or more. */
            usleep(1000);
            await_sleeps(waiter);
        }
        gethostname(host, sizeof host - 1);
        MPI_Send(host, sizeof host, MPI_CHAR, 1, 0, WORLD);
    } else if (rank == 1) {
        MPI_Recv(host, sizeof host, MPI_CHAR, 0, 0, WORLD, MPI_STATUS_IGNORE);
        print_line("greeted by %s", host);
    }
    MPI_Finalize();
    return 0;
}

int main(int argc, char **argv)
{
    (void)argv;
    return greet(argc > 1);
}
