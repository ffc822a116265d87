/*
 * The receive path, which has two stages. A rail's source validates each frame as it arrives. It
 * acts on most kinds at once, but puts frames of packets in order on the delivery queue. The
 * transport's own source then takes those from the queue, runs the handlers and returns credit.
 */
#include "job/transport/ofi/receive.h"

#include "job/transport/ofi/access.h"
#include "job/transport/ofi/post.h"
#include "job/transport/ofi/rail.h"
#include "job/transport/ofi/writers.h"
#include "job/transport/receive.h"

#include <stdlib.h>

enum {
    /* One poll stops taking frames at this many bytes, so that other threads get some of them. */
    DELIVERY_BATCH_BYTES = 16 << 10
};

static void fail_as_malformed(struct lull_ofi *ofi, int rank)
{
    lull_job_fail(ofi->job, LULL_CAUSE_MALFORMED, rank, 0);
}

/* ---- Completions ---- */

/* Returns how many of the peer's frames must reach the delivery queue before this one. */
static uint32_t frames_before(const struct lull_ofi_peer *peer, struct lull_operation *op)
{
    return lull_operation_frame(op)->sequence - peer->next_sequence;
}

/* Sorts a frame in among the peer's early ones, and queues those that are now due for delivery. */
static void reorder(struct lull_ofi *ofi, struct lull_ofi_peer *peer, struct lull_operation *op)
{
    uint32_t distance = frames_before(peer, op);
    struct lull_operation *previous = peer->out_of_order.last;
    while (previous != NULL && frames_before(peer, previous) > distance) {
        previous = previous->previous;
    }
    /* Each frame uses some of the window, so a larger distance means an old sequence number. */
    if (distance > ofi->window || (previous != NULL && frames_before(peer, previous) == distance)) {
        fail_as_malformed(ofi, peer->rank);
        lull_operation_end(ofi, op, 0);
        return;
    }
    lull_operations_insert(&peer->out_of_order, previous, op);
    while (peer->out_of_order.first != NULL && frames_before(peer, peer->out_of_order.first) == 0) {
        lull_operations_append(&ofi->delivery_queue, lull_operations_pop(&peer->out_of_order));
        peer->next_sequence++;
    }
}

/*
 * Keeps a frame of packets for delivery, and returns the buffer to post in its place. A small frame
 * is copied out of its receive buffer. A large one keeps the buffer, which is then replaced.
 */
static struct lull_operation *queue_packets(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                                            struct lull_operation *buffer)
{
    bool copies = buffer->size <= LULL_OFI_MAX_MALLOC_BYTES;
    struct lull_operation *other = lull_operation_create(ofi, LULL_OPERATION_RECEIVE, buffer->size);
    if (other == NULL) {
        return buffer;
    }
    if (copies) {
        lull_operation_write(other, buffer->bytes, buffer->size);
        other->packet_flags = buffer->packet_flags;
    }
    reorder(ofi, peer, copies ? other : buffer);
    return copies ? buffer : other;
}

/* Returns the peer that sent a frame, or NULL if that must be dropped. */
static struct lull_ofi_peer *find_sender(struct lull_ofi *ofi, enum lull_wire_validity validity,
                                         int sender)
{
    if (validity == LULL_WIRE_FOREIGN || lull_job_is_local(ofi->job, sender)) {
        return NULL;
    }
    if (validity == LULL_WIRE_MALFORMED) {
        fail_as_malformed(ofi, sender);
        return NULL;
    }
    return lull_ofi_get_peer(ofi, sender);
}

static uint8_t bit_of(const struct lull_rail *rail)
{
    return (uint8_t)(1U << (rail - rail->ofi->rails));
}

/* Posts a large buffer for the peer alone, unless it has one; see starvation.h. */
static void reserve_buffer(struct lull_rail *rail, struct lull_ofi_peer *peer)
{
    /* A receive that the provider has no room for would fail the job. */
    bool has_room = rail->reserved_count < rail->info->rx_attr->size / 4;
    struct lull_operation *op =
        has_room && (peer->reserved_rails & bit_of(rail)) == 0
            ? lull_operation_create(rail->ofi, LULL_OPERATION_RECEIVE, LULL_LARGE_FRAME_BYTES)
            : NULL;
    if (op != NULL) {
        peer->reserved_rails |= bit_of(rail);
        rail->reserved_count++;
        op->is_reserved = true;
        op->rank = peer->rank;
        op->sequence = rail->large_receives;
        lull_rail_post_receive(rail, op);
    }
}

/* Acts on the frame that has arrived in `buffer`, and returns the buffer to post next. */
static struct lull_operation *receive_frame(struct lull_rail *rail, struct lull_operation *buffer)
{
    struct lull_ofi *ofi = rail->ofi;
    const struct lull_frame *frame = lull_operation_frame(buffer);
    enum lull_wire_validity validity =
        lull_frame_check(&ofi->limits, frame, buffer->size, &buffer->packet_flags);
    struct lull_ofi_peer *peer = find_sender(ofi, validity, frame->sender);
    if (peer == NULL) {
        return buffer;
    }
    /* A frame that another has overtaken carries an outdated credit, which is ignored. */
    if (frame->credit - peer->bytes_credited <= peer->bytes_sent - peer->bytes_credited) {
        peer->bytes_credited = frame->credit;
    }
    if (frame->kind == LULL_FRAME_PACKETS) {
        return queue_packets(ofi, peer, buffer);
    }
    if (frame->kind == LULL_FRAME_CONTROL) {
        const struct lull_control_header *header = (const void *)(frame + 1);
        lull_control_receive(ofi->job, &ofi->transport.control_inbox, peer->rank, header,
                             header + 1);
    } else if (frame->kind == LULL_FRAME_BUFFER_REQUEST) {
        reserve_buffer(rail, peer);
    } else if (frame->kind == LULL_FRAME_WRITER) {
        lull_ofi_receive_writer(ofi, peer, frame->sequence);
    } else if (frame->kind == LULL_FRAME_ATOMIC) {
        lull_ofi_serve_atomic(ofi, peer, frame, buffer->size);
    } else if (frame->kind == LULL_FRAME_ATOMIC_REPLY &&
               !lull_ofi_finish_atomic(ofi, peer, frame)) {
        fail_as_malformed(ofi, peer->rank);
    }
    return buffer;
}

/* The peer gets another reserved buffer for as long as the shared ones receive nothing. */
static void complete_reserved(struct lull_rail *rail, struct lull_operation *op)
{
    struct lull_ofi_peer *peer = rail->ofi->peers[op->rank];
    bool is_still_needed = op->sequence == rail->large_receives;
    peer->reserved_rails &= (uint8_t)~bit_of(rail);
    rail->reserved_count--;
    lull_operation_end(rail->ofi, receive_frame(rail, op), 0);
    if (is_still_needed) {
        reserve_buffer(rail, peer);
    }
}

static void complete(struct lull_rail *rail, const struct fi_cq_data_entry *entry)
{
    struct lull_operation *op = entry->op_context;
    lull_operations_remove(&rail->posted, op);
    if (op->kind != LULL_OPERATION_RECEIVE) {
        lull_ofi_complete_post(rail, op);
        return;
    }
    op->size = entry->len;
    lull_ofi_count(&rail->stats->counters[LULL_RAIL_RECEIVED_BYTES], entry->len);
    if (op->is_reserved) {
        complete_reserved(rail, op);
        return;
    }
    rail->large_receives += op->capacity == LULL_LARGE_FRAME_BYTES;
    lull_rail_post_receive(rail, receive_frame(rail, op));
}

void lull_rail_complete(lull_source *source, const void *entries, const fi_addr_t *senders,
                        size_t count, void *arg)
{
    (void)source;
    (void)senders;
    struct lull_rail *rail = arg;
    lull_ofi_lock(rail->ofi);
    for (size_t index = 0; index < count; index++) {
        complete(rail, (const struct fi_cq_data_entry *)entries + index);
    }
    lull_ofi_unlock(rail->ofi);
}

/*
 * A failed receive or injection identifies no peer, but data has been lost, so the job fails. A
 * truncated receive is the exception: no rank sends more than a buffer holds, so that frame came
 * from outside the job.
 */
void lull_rail_failed(lull_source *source, const struct fi_cq_err_entry *entry, void *arg)
{
    (void)source;
    struct lull_rail *rail = arg;
    struct lull_ofi *ofi = rail->ofi;
    lull_ofi_lock(ofi);
    /* The context of a failed injection is not an operation, so it must be looked up. */
    struct lull_operation *op = lull_operations_find(&rail->posted, entry->op_context);
    bool is_receive = op != NULL && op->kind == LULL_OPERATION_RECEIVE;
    if (op != NULL) {
        lull_operations_remove(&rail->posted, op);
    }
    if (op != NULL && !is_receive) {
        ofi->peers[op->rank]->posted_count--;
        rail->posted_count--;
        lull_ofi_fail_post(ofi, op, entry->err);
    } else if (entry->err != FI_ETRUNC) {
        lull_ofi_report_error(ofi, LULL_CAUSE_LOCAL_ERROR, ofi->job->rank, entry->err);
    }
    if (is_receive) {
        lull_rail_post_receive(rail, op);
    }
    lull_ofi_unlock(ofi);
}

/* ---- Delivery ---- */

/* Lets other threads deliver in parallel. Ordered packets keep the lock, and so their order. */
static void unlock_unless_ordered(lull_source *source, unsigned flags)
{
    if ((flags & LULL_ORDERED) == 0) {
        lull_source_unlock(source);
    }
}

static void deliver_fragment(struct lull_ofi *ofi, lull_source *source, struct lull_operation *op)
{
    const struct lull_frame *frame = lull_operation_frame(op);
    const struct lull_wire_record *record = (const void *)(frame + 1);
    const struct lull_packet_header header = lull_record_header(frame, record);
    struct lull_reassembly *message = NULL;
    int result = lull_reassembly_add(&ofi->reassemblies, &header, lull_record_fragment(record),
                                     lull_record_data(record), &message);
    if (result == -ENOMEM) {
        lull_job_fail(ofi->job, LULL_CAUSE_LOCAL_ERROR, ofi->job->rank, ENOMEM);
    } else if (result < 0) {
        fail_as_malformed(ofi, frame->sender);
    } else if (message != NULL) {
        unlock_unless_ordered(source, message->header.flags);
        lull_deliver(ofi->job, &message->header, message->data, message->received);
        free(message);
    }
}

/* Runs the handlers for a frame of whole messages, and returns how many there were. */
static unsigned deliver_messages(struct lull_ofi *ofi, struct lull_operation *op)
{
    const struct lull_frame *frame = lull_operation_frame(op);
    const void *end = op->bytes + op->size;
    unsigned count = 0;
    for (const struct lull_wire_record *record = (const void *)(frame + 1); record != end;
         record = lull_record_next(record), count++) {
        const struct lull_packet_header header = lull_record_header(frame, record);
        lull_deliver(ofi->job, &header, lull_record_data(record), record->size);
    }
    return count;
}

/* Dequeues either frames of whole messages or a single fragment. Returns their packets' flags. */
static unsigned dequeue_frames(struct lull_ofi *ofi, struct lull_operations *frames)
{
    unsigned flags = 0;
    for (size_t bytes = 0; bytes < DELIVERY_BATCH_BYTES && (flags & LULL_PACKET_FRAGMENT) == 0;) {
        struct lull_operation *op = ofi->delivery_queue.first;
        if (op == NULL || (bytes > 0 && (op->packet_flags & LULL_PACKET_FRAGMENT) != 0)) {
            break;
        }
        bytes += op->size;
        flags |= op->packet_flags;
        lull_operations_append(frames, lull_operations_pop(&ofi->delivery_queue));
    }
    return flags;
}

/* Counts a frame as handled, and sends a credit frame once a quarter of the window is unreported.
 */
static void return_credit(struct lull_ofi *ofi, struct lull_operation *op)
{
    struct lull_ofi_peer *peer = lull_ofi_get_peer(ofi, lull_operation_frame(op)->sender);
    if (peer == NULL) {
        return;
    }
    peer->bytes_handled += (uint32_t)(op->size - sizeof(struct lull_frame));
    struct lull_operation *credit = peer->bytes_handled - peer->bytes_reported >= ofi->window / 4
                                        ? lull_frame_create(ofi, peer->rank, LULL_FRAME_CREDIT, 0)
                                        : NULL;
    if (credit != NULL) {
        peer->bytes_reported = peer->bytes_handled;
        lull_ofi_post(ofi, peer, credit);
    }
}

int lull_ofi_deliver(lull_source *source, void *arg)
{
    struct lull_ofi *ofi = arg;
    struct lull_operations frames = {0};
    lull_ofi_lock(ofi);
    bool has_posted = lull_ofi_post_pending(ofi);
    unsigned flags = dequeue_frames(ofi, &frames);
    lull_ofi_unlock(ofi);
    if (frames.first == NULL) {
        return has_posted;
    }
    unsigned count = 0;
    if ((flags & LULL_PACKET_FRAGMENT) != 0) {
        deliver_fragment(ofi, source, frames.first);
        count = 1;
    } else {
        unlock_unless_ordered(source, flags);
        for (struct lull_operation *op = frames.first; op != NULL; op = op->next) {
            count += deliver_messages(ofi, op);
        }
    }
    /* Quiescence needs whatever the handlers have sent to be counted before this. */
    atomic_fetch_add(&ofi->transport.packets_handled, count);
    lull_ofi_lock(ofi);
    for (struct lull_operation *op = frames.first; op != NULL; op = op->next) {
        return_credit(ofi, op);
    }
    lull_operations_end_all(ofi, &frames, 0);
    /* Post what the handlers have batched now, since the next pass may be a long time away. */
    lull_ofi_post_pending(ofi);
    lull_ofi_unlock(ofi);
    return (int)count;
}
