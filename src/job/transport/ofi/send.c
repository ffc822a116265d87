/*
 * Builds the frames for outgoing packets and control messages.
 *
 * A packet is normally posted at once. But each operation costs a provider such as tcp a system
 * call, so a stream of small packets to one rank is batched into a shared frame. That frame is
 * posted when it is full, or in the rank's next pass.
 */
#include "job/transport/ofi/send.h"

#include "job/transport/ofi/post.h"

enum {
    /* Sends belong to one burst as long as they follow each other within this time. */
    MAX_BURST_GAP_NS = 2000,
    /* A burst's first sends to each rank are not batched, so a halo exchange is not delayed. */
    UNBATCHED_SENDS = 4,
    MAX_BATCHED_RECORD_BYTES = LULL_SMALL_FRAME_BYTES / 4
};

/* Counts a send at the time `ticks`, and returns whether it is part of a stream to the peer. */
static bool count_burst_send(struct lull_ofi *ofi, struct lull_ofi_peer *peer, uint64_t ticks)
{
    if (lull_ticks_to_ns(ticks - ofi->last_send_ticks) > MAX_BURST_GAP_NS) {
        ofi->burst++;
    }
    if (peer->burst != ofi->burst) {
        peer->burst = ofi->burst;
        peer->burst_sends = 0;
    }
    peer->burst_sends += peer->burst_sends <= UNBATCHED_SENDS;
    return peer->burst_sends > UNBATCHED_SENDS;
}

/* A zero-copy send needs the caller's consent, and data that is large and contiguous. */
static bool can_send_zero_copy(const struct lull_ofi *ofi, struct lull_packet *packet)
{
    if (packet->zero_copy_sends == NULL ||
        packet->header.size < ofi->transport.min_zero_copy_size) {
        return false;
    }
    lull_cursor_skip_empty(&packet->cursor);
    return packet->cursor.length >= packet->header.size;
}

static void add_record(struct lull_operation *op, struct lull_packet *packet, bool is_zero_copy)
{
    const struct lull_packet_header *header = &packet->header;
    size_t size = header->size;
    size_t bytes = lull_record_bytes(size, header->flags);
    char *start = op->bytes + op->size;
    if (is_zero_copy) {
        op->zero_copy_data.iov_base = (void *)lull_cursor_advance(&packet->cursor, &size);
        op->zero_copy_data.iov_len = size;
        op->zero_copy_sends = packet->zero_copy_sends;
        atomic_fetch_add(packet->zero_copy_sends, 1);
    } else {
        /* Zero the padding, which would otherwise leak old contents of the heap to another host. */
        memset(start + bytes - sizeof(uint64_t), 0, sizeof(uint64_t));
        lull_cursor_copy(&packet->cursor, start + lull_record_bytes(0, header->flags), size);
    }
    struct lull_wire_record *record = (void *)start;
    *record = (struct lull_wire_record){
        .size = header->size, .handler = header->handler, .flags = header->flags};
    if ((header->flags & LULL_PACKET_FRAGMENT) != 0) {
        memcpy(record + 1, &packet->fragment, sizeof packet->fragment);
    }
    op->size += bytes;
}

/* Creates a frame whose completion a flush will wait for. */
static struct lull_operation *create_flushed_frame(struct lull_ofi *ofi, int rank,
                                                   enum lull_frame_kind kind, size_t body)
{
    struct lull_operation *op = lull_frame_create(ofi, rank, kind, body);
    if (op != NULL) {
        op->blocks_flush = true;
        ofi->unflushed_frames++;
    }
    return op;
}

/* Every packet goes into the peer's batch. Unless the packet is deferred, that is posted at once.
 */
static bool push(struct lull_ofi *ofi, struct lull_ofi_peer *peer, struct lull_packet *packet)
{
    unsigned flags = packet->header.flags;
    size_t bytes = lull_record_bytes(packet->header.size, flags);
    if (peer->bytes_sent - peer->bytes_credited + bytes > ofi->window) {
        return false;
    }
    uint64_t ticks = lull_ticks();
    bool can_batch = bytes <= MAX_BATCHED_RECORD_BYTES && (flags & LULL_PACKET_FRAGMENT) == 0;
    bool defers =
        can_batch && (count_burst_send(ofi, peer, ticks) || peer->send_queue.first != NULL);
    bool posts = !defers;
    if (peer->batch != NULL && (!can_batch || peer->batch->size + bytes > peer->batch->capacity)) {
        lull_ofi_post_batch(ofi, peer);
        posts = true;
    }
    bool is_zero_copy = can_send_zero_copy(ofi, packet);
    if (peer->batch == NULL) {
        size_t body = is_zero_copy ? lull_record_bytes(0, flags) : bytes;
        body = defers ? LULL_SMALL_FRAME_BYTES - sizeof(struct lull_frame) : body;
        peer->batch = create_flushed_frame(ofi, peer->rank, LULL_FRAME_PACKETS, body);
        if (peer->batch == NULL) {
            return false;
        }
        lull_operation_frame(peer->batch)->sequence = peer->frames_sent++;
    }
    add_record(peer->batch, packet, is_zero_copy);
    peer->bytes_sent += (uint32_t)bytes;
    /* Quiescence relies on a packet being counted before it can be handled. */
    lull_ofi_count(&ofi->transport.packets_sent, 1);
    if (defers) {
        lull_ofi_mark_pending(ofi, peer);
    } else {
        lull_ofi_post_batch(ofi, peer);
    }
    /* The time spent in the provider must not count as a pause that ends the burst. */
    ofi->last_send_ticks = posts ? lull_ticks() : ticks;
    return true;
}

bool lull_ofi_push(struct lull_transport *transport, int rank, struct lull_packet *packet)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_ofi_lock(ofi);
    struct lull_ofi_peer *peer = lull_ofi_get_peer(ofi, rank);
    if (peer == NULL || !push(ofi, peer, packet)) {
        lull_ofi_unlock(ofi);
        return false;
    }
    lull_ofi_unlock_and_notify(ofi);
    return true;
}

/*
 * Injected frames have no completion, and may still be queued in the provider. It sends them before
 * any later frame on the same path, so a flush posts an empty frame on each such path, and waits
 * for that to complete.
 */
bool lull_ofi_flush(struct lull_transport *transport)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_ofi_lock(ofi);
    bool posts = ofi->unconfirmed_peers != NULL;
    while (ofi->unconfirmed_peers != NULL) {
        struct lull_ofi_peer *peer = ofi->unconfirmed_peers;
        ofi->unconfirmed_peers = peer->next_unconfirmed;
        unsigned paths = peer->unconfirmed_paths;
        for (peer->unconfirmed_paths = 0; paths != 0; paths &= paths - 1) {
            struct lull_operation *op = create_flushed_frame(ofi, peer->rank, LULL_FRAME_CREDIT, 0);
            if (op != NULL) {
                lull_ofi_post_on(ofi, peer, __builtin_ctz(paths), op);
            }
        }
    }
    bool is_flushed = ofi->unflushed_frames == 0;
    (posts ? lull_ofi_unlock_and_notify : lull_ofi_unlock)(ofi);
    return is_flushed;
}

void lull_ofi_send_control(struct lull_transport *transport, int rank,
                           const struct lull_control_header *header, const void *data)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_ofi_lock(ofi);
    struct lull_ofi_peer *peer = lull_ofi_get_peer(ofi, rank);
    struct lull_operation *op = peer != NULL ? lull_frame_create(ofi, rank, LULL_FRAME_CONTROL,
                                                                 sizeof *header + header->size)
                                             : NULL;
    if (op != NULL) {
        lull_operation_write(op, header, sizeof *header);
        lull_operation_write(op, data, header->size);
        /* A rank that is leaving closes its rails next, so the message must have arrived by then.
         */
        op->needs_delivery = atomic_load(&ofi->job->is_leaving);
        op->is_control = true;
        atomic_fetch_add(&transport->pending_control_messages, 1);
        lull_ofi_post(ofi, peer, op);
    }
    lull_ofi_unlock_and_notify(ofi);
}
