/*
 * A put or a get is split into pieces, each of which is one remote write or read. An atomic or a
 * signalling put is a request frame, which the target's CPU serves, and a reply frame.
 */
#include "job/transport/ofi/access.h"

#include "job/transport/ofi/post.h"
#include "job/transport/ofi/workarounds.h"
#include "job/transport/ofi/writers.h"
#include "sys/nanoseconds.h"

/* A smaller access gains less from a second rail than the second operation costs. */
#define MIN_STRIPED_BYTES ((size_t)64 << 10)

static bool post_pieces(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                        struct lull_access *access)
{
    if (access->request.kind == LULL_ACCESS_PUT) {
        lull_ofi_announce_put(ofi, peer, access);
    }
    size_t size = access->request.size;
    size_t stride = size < MIN_STRIPED_BYTES ? size : (size - 1) / (size_t)peer->route_count + 1;
    stride = lull_min(stride, LULL_OFI_MAX_PACKET_BYTES);
    for (size_t offset = 0; offset < size; offset += stride) {
        /* The data stays in the user's memory. The piece's own buffer is for a read-back. */
        struct lull_operation *piece =
            lull_operation_create(ofi, LULL_OPERATION_PIECE, LULL_READ_BACK_BYTES);
        if (piece == NULL) {
            return false;
        }
        piece->access = access;
        piece->offset = offset;
        piece->size = lull_min(size - offset, stride);
        access->pieces++;
        lull_ofi_post(ofi, peer, piece);
    }
    return true;
}

static bool post_atomic(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                        struct lull_access *access)
{
    const struct lull_access_request *request = &access->request;
    struct lull_wire_atomic atomic = {.kind = request->kind,
                                      .offset = request->offset,
                                      .operand = request->operand,
                                      .expected = request->expected};
    size_t data_size = 0;
    if (request->kind == LULL_ACCESS_PUT_SIGNAL) {
        atomic.offset = request->signal_offset;
        atomic.data_offset = request->offset;
        data_size = request->size;
    }
    struct lull_operation *pending = lull_operation_create(ofi, LULL_OPERATION_ATOMIC, 0);
    if (pending == NULL) {
        return false;
    }
    pending->access = access;
    pending->sequence = peer->atomics_sent++;
    access->pieces++;
    lull_operations_append(&peer->atomics, pending);
    struct lull_operation *op =
        lull_frame_create(ofi, peer->rank, LULL_FRAME_ATOMIC, sizeof atomic + data_size);
    if (op == NULL) {
        return false;
    }
    lull_operation_frame(op)->sequence = pending->sequence;
    lull_operation_write(op, &atomic, sizeof atomic);
    if (data_size != 0) {
        lull_operation_write(op, request->data, data_size);
    }
    lull_ofi_post(ofi, peer, op);
    return true;
}

void lull_ofi_access(struct lull_transport *transport, struct lull_access *access)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    bool is_atomic = access->request.kind >= LULL_ACCESS_PUT_SIGNAL;
    lull_ofi_lock(ofi);
    /* This call counts as one piece, so that the access cannot finish before all are posted. */
    access->pieces = 1;
    struct lull_ofi_peer *peer = lull_ofi_get_peer(ofi, access->request.rank);
    if (peer == NULL || !(is_atomic ? post_atomic : post_pieces)(ofi, peer, access)) {
        access->status =
            ofi->shutdown_status != 0 ? ofi->shutdown_status : lull_job_status(ofi->job, NULL);
    }
    if (--access->pieces == 0) {
        lull_access_finish(ofi->job, access, access->status);
    }
    lull_ofi_unlock_and_notify(ofi);
}

void lull_ofi_serve_atomic(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                           const struct lull_frame *frame, size_t size)
{
    const struct lull_wire_atomic *atomic = (const void *)(frame + 1);
    const struct lull_access_request request = {.kind = (enum lull_access_kind)atomic->kind,
                                                .operand = atomic->operand,
                                                .expected = atomic->expected};
    struct lull_operation *reply =
        lull_frame_create(ofi, peer->rank, LULL_FRAME_ATOMIC_REPLY, sizeof(uint64_t));
    if (reply != NULL) {
        char *segment = lull_job_segment(ofi->job);
        if (request.kind == LULL_ACCESS_PUT_SIGNAL) {
            memcpy(segment + atomic->data_offset, atomic + 1,
                   size - sizeof *frame - sizeof *atomic);
        }
        uint64_t old = lull_access_apply(&request, segment + atomic->offset);
        lull_operation_frame(reply)->sequence = frame->sequence;
        lull_operation_write(reply, &old, sizeof old);
        lull_ofi_post(ofi, peer, reply);
    }
}

bool lull_ofi_finish_atomic(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                            const struct lull_frame *frame)
{
    struct lull_operation *pending = peer->atomics.first;
    while (pending != NULL && pending->sequence != frame->sequence) {
        pending = pending->next;
    }
    if (pending == NULL) {
        return false;
    }
    const struct lull_access_request *request = &pending->access->request;
    if (request->kind != LULL_ACCESS_PUT_SIGNAL && request->data != NULL) {
        memcpy(request->data, frame + 1, sizeof(uint64_t));
    }
    lull_operations_remove(&peer->atomics, pending);
    lull_operation_end(ofi, pending, 0);
    return true;
}
