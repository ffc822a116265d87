/* Rank 0 receives from any source, when the last rank's messages have already arrived. */
#include "common.h"

enum {
    MESSAGES = 100
};

int main(void)
{
    start(MPI_THREAD_SINGLE);
    int words[MESSAGES];
    MPI_Request requests[MESSAGES];
    MPI_Status statuses[MESSAGES];
    for (int index = 0; rank == size - 1 && index <= MESSAGES; index++) {
        MPI_Send(&index, 1, MPI_INT, 0, index == MESSAGES, WORLD);
    }
    if (rank == 0) {
        MPI_Recv(words, 1, MPI_INT, size - 1, 1, WORLD, statuses);
        for (int index = 0; index < MESSAGES; index++) {
            MPI_Irecv(&words[index], 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[index]);
        }
        MPI_Waitall(MESSAGES, requests, statuses);
        for (int index = 0; index < MESSAGES; index++) {
            require(words[index] == index && statuses[index].MPI_SOURCE == size - 1,
                    "a message has the wrong value or source");
        }
        print_line("got all");
    }
    return MPI_Finalize();
}
