#include "pair.h"
#include "uring_end.h"

#include <lull/uring.h>

#include <stdalign.h>

static struct {
    alignas(BENCH_LINE_BYTES) struct io_uring ring;
    int partner_fd;
} ends[2];

void queues_open(struct link *const links[2], bool can_signal)
{
    (void)links;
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
                     void *link)
{
    (void)source;
    for (size_t i = 0; i < count; i++)
        link_take(link, &cqes[i]->user_data, sizeof cqes[i]->user_data);
}

int queue_add(struct link *link, lull_engine *engine)
{
    lull_uring_options options = {.size = sizeof options, .arg = link, .complete = complete};
    return lull_uring_add(engine, &ends[link->index].ring, &options, NULL);
}

void queue_send(struct link *link, unsigned count)
{
    (void)count;
    uring_end_send(&ends[link->index].ring, ends[link->index].partner_fd, link->out[0]);
}

void queue_spin(struct link *link)
{
    struct io_uring *ring = &ends[link->index].ring;
    while (io_uring_cq_ready(ring) == 0) {
    }
    struct io_uring_cqe *cqe = NULL;
    MUST_EQUAL(io_uring_peek_cqe(ring, &cqe), 0);
    link_take(link, &cqe->user_data, sizeof cqe->user_data);
    io_uring_cqe_seen(ring, cqe);
}
