/*
 * Open MPI's messages or, with passes=1, its idle opal_progress(). MPI's errors are fatal.
 *
 * As in the OSU benchmarks, a window's messages all land in one buffer, which stays in the cache.
 */
#include "party/link.h"

#include <mpi.h>
#include <stdalign.h>

/* It returns an int from version 5 on, which is not needed here. */
void opal_progress(void);

enum {
    /* Enough for the ranks to set up their fast boxes, as in any job that has run for a while. */
    WARMING_MESSAGES = 100
};

static alignas(4096) char in[LINK_MOST_BYTES];
static MPI_Request requests[LINK_MOST_WINDOW];

static void complete(unsigned count)
{
    /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): it takes the count for the array's. */
    MPI_Waitall((int)count, requests, MPI_STATUSES_IGNORE);
}

static void send_messages(struct link *link, unsigned count)
{
    int partner = (int)(link->index ^ 1);
    if (count == 1) {
        MPI_Send(link->out, (int)link->size_out, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        MPI_Isend(link->out, (int)link->size_out, MPI_BYTE, partner, 0, MPI_COMM_WORLD,
                  &requests[i]);
    complete(count);
}

static void receive_messages(struct link *link)
{
    int partner = (int)(link->index ^ 1);
    unsigned count = link->missing;
    if (count == 1) {
        MPI_Recv(in, (int)link->size_in, MPI_BYTE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        link_take(link, in, link->size_in);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        MPI_Irecv(in, (int)link->size_in, MPI_BYTE, partner, 0, MPI_COMM_WORLD, &requests[i]);
    if (!link->reads_every_line)
        complete(count);
    for (unsigned i = 0; i < count; i++) {
        if (link->reads_every_line)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        link_take(link, in, link->size_in);
    }
}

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
        for (int i = 0; i < WARMING_MESSAGES; i++)
            MPI_Sendrecv_replace(in, 8, MPI_BYTE, rank ^ 1, 0, rank ^ 1, 0, MPI_COMM_WORLD,
                                 MPI_STATUS_IGNORE);
        party_serve_batches((unsigned)rank, pass, NULL);
    } else {
        link_serve(&(struct link){
            .send = send_messages, .receive = receive_messages, .index = (unsigned)rank});
    }
    MPI_Finalize();
    return 0;
}
