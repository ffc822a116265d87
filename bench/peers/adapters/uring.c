/* The queues of pair.h, as io_uring rings that message each other with IORING_OP_MSG_RING. */
#include "pair.h"
#include "uring_end.h"

#include <lull/uring.h>

#include <stdalign.h>

static struct {
    alignas(BENCH_CACHE_LINE_BYTES) struct io_uring ring;
    int partner_fd;
} ends[2];

void queues_open(struct channel *const channels[2], bool can_signal)
{
    (void)channels;
    (void)can_signal;
    for (size_t i = 0; i < BENCH_COUNT(ends); i++) {
        MUST_EQUAL(io_uring_queue_init(8, &ends[i].ring, 0), 0);
        ends[i ^ 1].partner_fd = ends[i].ring.ring_fd;
    }
}

void queues_close(void)
{
    for (size_t i = 0; i < BENCH_COUNT(ends); i++)
        io_uring_queue_exit(&ends[i].ring);
}

static void complete(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                     void *channel)
{
    (void)source;
    for (size_t i = 0; i < count; i++)
        channel_deliver(channel, &cqes[i]->user_data, sizeof cqes[i]->user_data);
}

int queue_add(struct channel *channel, lull_engine *engine)
{
    lull_uring_options options = {.size = sizeof options, .arg = channel, .complete = complete};
    return lull_uring_add(engine, &ends[channel->index].ring, &options, NULL);
}

void queue_send(struct channel *channel, unsigned count)
{
    (void)count;
    uring_end_send(&ends[channel->index].ring, ends[channel->index].partner_fd, channel->out[0]);
}

void queue_spin(struct channel *channel)
{
    struct io_uring *ring = &ends[channel->index].ring;
    while (io_uring_cq_ready(ring) == 0) {
    }
    struct io_uring_cqe *cqe = NULL;
    MUST_EQUAL(io_uring_peek_cqe(ring, &cqe), 0);
    channel_deliver(channel, &cqe->user_data, sizeof cqe->user_data);
    io_uring_cqe_seen(ring, cqe);
}
