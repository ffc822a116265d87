/* As in the OSU benchmarks, a window's messages all land in one buffer, which stays in the cache.
 */
#include "messages.h"

#include "harness/participant/channel.h"

#include <mpi.h>
#include <stdalign.h>

static alignas(4096) char in[LINK_MOST_BYTES];
static MPI_Request requests[LINK_MOST_WINDOW];

static void complete(unsigned count)
{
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
    if (link->is_last)
        MPI_Recv(NULL, 0, MPI_BYTE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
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
    /* Acknowledgements that the sender waits for may be queued here, and go only inside MPI. */
    if (link->is_last)
        MPI_Ssend(NULL, 0, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
}

void messages_serve(unsigned rank)
{
    link_serve(&(struct link){.send = send_messages, .receive = receive_messages, .index = rank});
}
