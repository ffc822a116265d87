/*
 * The message benchmarks over MPI. As in the OSU benchmarks, all the messages of a window are
 * received into one buffer, which stays in the cache.
 */
#include "messages.h"

#include "harness/participant/channel.h"

#include <mpi.h>
#include <stdalign.h>

static alignas(4096) char in[CHANNEL_MAX_BYTES];
static MPI_Request requests[CHANNEL_MAX_WINDOW];

static void complete(unsigned count)
{
    MPI_Waitall((int)count, requests, MPI_STATUSES_IGNORE);
}

static void send_messages(struct channel *channel, unsigned count)
{
    int partner = (int)(channel->index ^ 1);
    if (count == 1) {
        MPI_Send(channel->out, (int)channel->size_out, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        MPI_Isend(channel->out, (int)channel->size_out, MPI_BYTE, partner, 0, MPI_COMM_WORLD,
                  &requests[i]);
    complete(count);
    if (channel->is_last)
        MPI_Recv(NULL, 0, MPI_BYTE, partner, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void receive_messages(struct channel *channel)
{
    int partner = (int)(channel->index ^ 1);
    unsigned count = channel->missing;
    if (count == 1) {
        MPI_Recv(in, (int)channel->size_in, MPI_BYTE, partner, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
        channel_deliver(channel, in, channel->size_in);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        MPI_Irecv(in, (int)channel->size_in, MPI_BYTE, partner, 0, MPI_COMM_WORLD, &requests[i]);
    if (!channel->reads_every_line)
        complete(count);
    for (unsigned i = 0; i < count; i++) {
        if (channel->reads_every_line)
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        channel_deliver(channel, in, channel->size_in);
    }
    /*
     * The sender may be waiting for acknowledgements that are still queued here, and that MPI sends
     * only during a call. So the last round ends with a handshake.
     */
    if (channel->is_last)
        MPI_Ssend(NULL, 0, MPI_BYTE, partner, 0, MPI_COMM_WORLD);
}

void messages_serve(unsigned rank)
{
    channel_serve(
        &(struct channel){.send = send_messages, .receive = receive_messages, .index = rank});
}
