/* Open MPI's messages or, with `passes=1`, its idle opal_progress(). MPI's errors are fatal. */
#include "harness/participant/leader.h"
#include "mpi/messages.h"

#include <mpi.h>

/* From version 5 on this returns an int, which is not needed here. */
void opal_progress(void);

enum {
    /*
     * After this many messages the ranks have set up Open MPI's shared-memory "fast boxes", as they
     * would have in any job that has run for a while.
     */
    WARM_UP_MESSAGES = 100
};

static void pass(void *arg, bool last)
{
    (void)arg;
    (void)last;
    for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++)
        opal_progress();
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    MPI_Init(&argc, &argv);
    int rank = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (participant_option("passes", 0)) {
        char in[8] = {0};
        for (int i = 0; i < WARM_UP_MESSAGES && participant_option("traffic", 1); i++)
            MPI_Sendrecv_replace(in, 8, MPI_BYTE, rank ^ 1, 0, rank ^ 1, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
        leader_serve_batches((unsigned)rank, pass, NULL);
    } else {
        messages_serve((unsigned)rank);
    }
    MPI_Finalize();
    return 0;
}
