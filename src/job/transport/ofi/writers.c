/* A rank numbers its LULL_FRAME_WRITER frames to each peer. An odd number announces, and an even
 * one takes back. */
#include "job/transport/ofi/writers.h"

#include "job/transport/ofi/post.h"
#include "sys/nanoseconds.h"

/* A peer that has had no put between two checks is told so. */
#define CHECK_INTERVAL_NS (500 * LULL_MS)

static bool is_announced(uint32_t sequence)
{
    return sequence % 2 != 0;
}

/* The frame counts as a piece of `put`, if there is one, so that it has left when the put
 * completes. */
static void send_change(struct lull_ofi *ofi, struct lull_ofi_peer *peer, struct lull_access *put)
{
    struct lull_operation *op = lull_frame_create(ofi, peer->rank, LULL_FRAME_WRITER, 0);
    if (op == NULL) {
        return;
    }
    lull_operation_frame(op)->sequence = ++peer->writer_frames_sent;
    op->access = put;
    if (put != NULL) {
        put->pieces++;
    }
    lull_ofi_post(ofi, peer, op);
}

void lull_ofi_announce_put(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                           struct lull_access *put)
{
    peer->has_recent_put = true;
    if (is_announced(peer->writer_frames_sent)) {
        return;
    }
    if (ofi->announced_peers == NULL) {
        lull_timer_set(ofi->writer_timer, lull_now() + CHECK_INTERVAL_NS, 0);
    }
    peer->next_announced = ofi->announced_peers;
    ofi->announced_peers = peer;
    send_change(ofi, peer, put);
}

static void check_peers(lull_timer *timer, void *arg)
{
    struct lull_ofi *ofi = arg;
    lull_ofi_lock(ofi);
    bool may_send = ofi->shutdown_status == 0 && !atomic_load(&ofi->job->is_leaving);
    for (struct lull_ofi_peer **link = &ofi->announced_peers; may_send && *link != NULL;) {
        struct lull_ofi_peer *peer = *link;
        if (peer->has_recent_put || peer->posted_count != 0 || peer->send_queue.first != NULL) {
            peer->has_recent_put = false;
            link = &peer->next_announced;
        } else {
            *link = peer->next_announced;
            send_change(ofi, peer, NULL);
        }
    }
    if (may_send && ofi->announced_peers != NULL) {
        lull_timer_set(timer, lull_now() + CHECK_INTERVAL_NS, 0);
    }
    lull_ofi_unlock(ofi);
}

void lull_ofi_receive_writer(struct lull_ofi *ofi, struct lull_ofi_peer *peer, uint32_t sequence)
{
    /* A later frame may have overtaken this one on another rail. */
    if (sequence - peer->last_writer_frame <= INT32_MAX) {
        atomic_fetch_add(&ofi->transport.remote_writers,
                         is_announced(sequence) - is_announced(peer->last_writer_frame));
        peer->last_writer_frame = sequence;
    }
}

int lull_ofi_writers_start(struct lull_ofi *ofi)
{
    const lull_timer_options options = {
        .size = sizeof options, .arg = ofi, .fire = check_peers, .deadline = LULL_FOREVER};
    return lull_timer_add(ofi->job->engine, &options, &ofi->writer_timer);
}
