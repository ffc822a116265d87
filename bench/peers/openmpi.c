/* Open MPI's messages or, with passes=1, its idle opal_progress(). MPI's errors are fatal. */
#include "harness/participant/participant.h"
#include "mpi/messages.h"

#include <mpi.h>

/* It returns an int from version 5 on, which is not needed here. */
void opal_progress(void);

enum {
    /* Enough for the ranks to set up their fast boxes, as in any job that has run for a while. */
    WARMING_MESSAGES = 100
};

static void pass(void *arg, bool last)
{
    (void)arg;
    (void)last;
    for (unsigned i = 0; i < PARTY_BATCH; i++)
        opal_progress();
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (party_option("passes", 0)) {
        char in[8] = {0};
        for (int i = 0; i < WARMING_MESSAGES; i++)
            MPI_Sendrecv_replace(in, 8, MPI_BYTE, rank ^ 1, 0, rank ^ 1, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
        party_serve_batches((unsigned)rank, pass, NULL);
    } else {
        messages_serve((unsigned)rank);
    }
    MPI_Finalize();
    return 0;
}
