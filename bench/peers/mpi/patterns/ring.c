/*
 * Passes a token around the ranks. Its value is twice the number of hops so far, plus 1 in the last
 * lap.
 */
#include "common.h"

static void send_token(const struct ring *ring, int to, uint64_t token)
{
    MPI_Send(&token, 1, MPI_UINT64_T, to, ring->tag, ring->comm);
}

static uint64_t receive_token(const struct ring *ring, int from)
{
    uint64_t token = 0;
    MPI_Recv(&token, 1, MPI_UINT64_T, from, ring->tag, ring->comm, MPI_STATUS_IGNORE);
    return token;
}

struct ring ring_blocking(MPI_Comm comm)
{
    struct ring ring = {send_token, receive_token, .comm = comm};
    MPI_Comm_rank(comm, &ring.rank);
    MPI_Comm_size(comm, &ring.size);
    return ring;
}

uint64_t ring_run(const struct ring *ring, const struct pattern_run *run)
{
    int next = (ring->rank + 1) % ring->size;
    int previous = (ring->rank + ring->size - 1) % ring->size;
    bool leads = ring->rank == 0;
    uint64_t hops = (uint64_t)ring->rank;
    uint64_t laps = 0;
    for (uint64_t token = 0; token % 2 == 0; laps++) {
        token = leads ? token + run->is_last(laps) : ring->receive(ring, previous);
        check(token / 2 == hops, "the token is wrong");
        work(run->work_ns);
        ring->send(ring, next, token + 2);
        hops += (uint64_t)ring->size;
        if (leads)
            token = ring->receive(ring, previous);
    }
    return leads ? laps : 0;
}
