/*
 * Packets and notes on their way out. A packet goes at once, unless it is one of a stream to the
 * same rank: each operation costs a provider such as tcp a system call, so those share a frame,
 * which goes when it is full, or with the rank's next progress.
 */
#include "job/transport/ofi/ofi.h"

enum {
    /* Sends that follow each other this closely are a burst. */
    PAUSE_NS = 2000,
    /* So many of a burst go to each rank at once, as those of a halo exchange or a scatter do. */
    PROMPT_SENDS = 4,
    LARGEST_BATCHED_RECORD = LULL_SMALL_FRAME / 4
};

static bool is_streaming(struct lull_ofi *ofi, struct lull_remote *remote, uint64_t ticks)
{
    if (lull_ticks_to_ns(ticks - ofi->last_send_ticks) > PAUSE_NS) {
        ofi->burst++;
    }
    if (remote->burst != ofi->burst) {
        remote->burst = ofi->burst;
        remote->burst_sends = 0;
    }
    remote->burst_sends += remote->burst_sends <= PROMPT_SENDS;
    return remote->burst_sends > PROMPT_SENDS;
}

static bool can_borrow(const struct lull_ofi *ofi, struct lull_packet *packet)
{
    if (packet->zero_copy_sends == NULL ||
        packet->header.size < ofi->transport.min_zero_copy_size) {
        return false;
    }
    lull_cursor_skip_empty(&packet->cursor);
    return packet->cursor.length >= packet->header.size;
}

static void add_record(struct lull_parcel *parcel, struct lull_packet *packet, bool borrows)
{
    const struct lull_packet_header *header = &packet->header;
    size_t bytes = lull_record_bytes(header->size, header->flags);
    char *start = parcel->bytes + parcel->size;
    if (borrows) {
        parcel->borrowed = (struct iovec){(void *)packet->cursor.bytes, header->size};
        parcel->zero_copy_sends = packet->zero_copy_sends;
        atomic_fetch_add(packet->zero_copy_sends, 1);
        packet->cursor.bytes += header->size;
        packet->cursor.length -= header->size;
    } else {
        /* The padding must not carry old bytes of the heap to another host. */
        memset(start + bytes - sizeof(uint64_t), 0, sizeof(uint64_t));
        lull_cursor_copy(&packet->cursor, start + lull_record_bytes(0, header->flags),
                         header->size);
    }
    struct lull_wire_record *record = (void *)start;
    *record = (struct lull_wire_record){
        .size = header->size, .handler = header->handler, .flags = header->flags};
    if ((header->flags & LULL_PACKET_FRAGMENT) != 0) {
        memcpy(record + 1, &packet->fragment, sizeof packet->fragment);
    }
    parcel->size += bytes;
}

static bool push(struct lull_ofi *ofi, struct lull_remote *remote, struct lull_packet *packet)
{
    size_t bytes = lull_record_bytes(packet->header.size, packet->header.flags);
    if (remote->charged - remote->credited + bytes > ofi->window) {
        return false;
    }
    uint64_t ticks = lull_ticks();
    bool may_share =
        bytes <= LARGEST_BATCHED_RECORD && (packet->header.flags & LULL_PACKET_FRAGMENT) == 0;
    bool lingers = may_share && (is_streaming(ofi, remote, ticks) || remote->stalled.first != NULL);
    bool posts = !lingers;
    if (remote->batch != NULL &&
        (!may_share || remote->batch->size + bytes > remote->batch->capacity)) {
        lull_ofi_post_batch(ofi, remote);
        posts = true;
    }
    bool borrows = can_borrow(ofi, packet);
    size_t room = borrows ? lull_record_bytes(0, packet->header.flags) : bytes;
    if (remote->batch == NULL) {
        remote->batch =
            lull_frame_create(ofi, remote, LULL_FRAME_PACKETS,
                              lingers ? LULL_SMALL_FRAME - sizeof(struct lull_frame) : room);
        if (remote->batch == NULL) {
            return false;
        }
        lull_parcel_frame(remote->batch)->number = remote->frames_sent++;
        remote->batch->has_packets = true;
        ofi->frames_under_way++;
    }
    add_record(remote->batch, packet, borrows);
    remote->charged += (uint32_t)bytes;
    /* Counted before it can be handled, which quiescence relies on. Writers hold the mutex. */
    _Atomic uint64_t *sent = &ofi->transport.packets_sent;
    atomic_store_explicit(sent, atomic_load_explicit(sent, memory_order_relaxed) + 1,
                          memory_order_relaxed);
    if (lingers) {
        lull_ofi_mark_busy(ofi, remote);
    } else {
        lull_ofi_post_batch(ofi, remote);
    }
    ofi->last_send_ticks = posts ? lull_ticks() : ticks;
    return true;
}

bool lull_ofi_push(struct lull_transport *transport, int rank, struct lull_packet *packet)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_ofi_lock(ofi);
    struct lull_remote *remote = lull_ofi_remote(ofi, rank);
    if (remote == NULL || !push(ofi, remote, packet)) {
        lull_ofi_unlock(ofi);
        return false;
    }
    lull_ofi_unlock_and_notify(ofi);
    return true;
}

static struct lull_parcel *make_note(struct lull_ofi *ofi, const struct lull_remote *remote,
                                     const struct lull_control_header *note, const void *data)
{
    const struct lull_peer_header *entries = ofi->job->directory.peers;
    struct lull_parcel *parcel = NULL;
    if (note->size == 0 && entries[ofi->job->rank].accepts_control_writes &&
        entries[remote->rank].accepts_control_writes) {
        const struct lull_written_note written = {.note = *note, .sender = ofi->job->rank};
        parcel = lull_parcel_create(ofi, LULL_PARCEL_WRITTEN_NOTE, sizeof written);
        if (parcel != NULL) {
            parcel->offset = lull_control_slot(note) * sizeof written;
            lull_frame_add(parcel, &written, sizeof written);
        }
        return parcel;
    }
    parcel = lull_frame_create(ofi, remote, LULL_FRAME_NOTE, sizeof *note + note->size);
    if (parcel != NULL) {
        lull_frame_add(parcel, note, sizeof *note);
        lull_frame_add(parcel, data, note->size);
    }
    return parcel;
}

void lull_ofi_tell(struct lull_transport *transport, int rank,
                   const struct lull_control_header *note, const void *data)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_ofi_lock(ofi);
    struct lull_remote *remote = lull_ofi_remote(ofi, rank);
    struct lull_parcel *parcel = remote != NULL ? make_note(ofi, remote, note, data) : NULL;
    if (parcel != NULL) {
        parcel->is_last = atomic_load(&ofi->job->is_leaving);
        parcel->is_note = true;
        atomic_fetch_add(&transport->pending_control_messages, 1);
        lull_ofi_post(ofi, remote, parcel);
    }
    lull_ofi_unlock_and_notify(ofi);
}
