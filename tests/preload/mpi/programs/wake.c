/*
 * A rank sends to a sleeping peer until one of its sends has woken it. The peer is rank 1 or, if
 * the job has one rank, the parent that spawned the sender. A send may fall between two of the
 * peer's timed sleeps, so several tries may be needed. If the two cannot wake each other, the
 * program never finishes.
 */
#include "common.h"

#include <unistd.h>

static void send_until_woken(MPI_Comm link, int peer)
{
    int thread = 0;
    MPI_Recv(&thread, 1, MPI_INT, peer, 0, link, MPI_STATUS_IGNORE);
    int has_woken = 0;
    while (!has_woken) {
        await_sleeps(thread);
        uint64_t before = read_counter(LULL_COUNTER_WAKEUPS);
        MPI_Send(&has_woken, 1, MPI_INT, peer, 0, link);
        has_woken = read_counter(LULL_COUNTER_WAKEUPS) > before;
    }
    MPI_Send(&has_woken, 1, MPI_INT, peer, 0, link);
    print_line("woke its peer");
}

static void receive_until_woken(MPI_Comm link)
{
    MPI_Send(&(int){gettid()}, 1, MPI_INT, 0, 0, link);
    for (int is_over = 0; !is_over;) {
        MPI_Recv(&is_over, 1, MPI_INT, 0, 0, link, MPI_STATUS_IGNORE);
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    start(MPI_THREAD_SINGLE);
    MPI_Comm link;
    MPI_Comm_get_parent(&link);
    if (link != MPI_COMM_NULL) {
        send_until_woken(link, 0);
    } else if (size == 1) {
        MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, 1, MPI_INFO_NULL, 0, WORLD, &link,
                       MPI_ERRCODES_IGNORE);
        receive_until_woken(link);
    } else if (rank == 0) {
        send_until_woken(WORLD, 1);
    } else {
        receive_until_woken(WORLD);
    }
    if (link != MPI_COMM_NULL) {
        MPI_Comm_disconnect(&link);
    }
    return MPI_Finalize();
}
