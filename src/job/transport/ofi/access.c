/* Puts and gets are the provider's remote writes and reads. An atomic is a frame and its answer. */
#include "job/transport/ofi/ofi.h"

/* A smaller access gains less from a second rail than the second operation costs. */
#define LEAST_STRIPED_BYTES ((size_t)64 << 10)

static bool post_pieces(struct lull_ofi *ofi, struct lull_remote *remote,
                        struct lull_access *access)
{
    size_t size = access->request.size;
    size_t share = size < LEAST_STRIPED_BYTES ? size : (size - 1) / (size_t)remote->route_count + 1;
    share = share < LULL_LARGEST_PACKET ? share : LULL_LARGEST_PACKET;
    for (size_t offset = 0; offset < size; offset += share) {
        struct lull_parcel *piece =
            lull_parcel_create(ofi, LULL_PARCEL_PIECE, LULL_READ_BACK_BYTES);
        if (piece == NULL) {
            return false;
        }
        piece->access = access;
        piece->offset = offset;
        piece->size = size - offset < share ? size - offset : share;
        access->pieces++;
        lull_ofi_post(ofi, remote, piece);
    }
    return true;
}

void lull_ofi_copy_piece(struct lull_ofi *ofi, struct lull_remote *remote,
                         struct lull_parcel *piece)
{
    struct lull_parcel *copy = lull_parcel_create(ofi, LULL_PARCEL_PIECE, piece->size);
    if (copy == NULL) {
        lull_parcel_end(ofi, piece, lull_job_status(ofi->job, NULL));
        return;
    }
    size_t capacity = copy->capacity;
    *copy = *piece;
    copy->capacity = capacity;
    copy->is_copy = true;
    if (piece->access->request.kind == LULL_ACCESS_PUT) {
        memcpy(copy->bytes, lull_piece_data(piece), piece->size);
    }
    piece->access->pieces++;
    lull_parcel_end(ofi, piece, 0);
    lull_parcels_insert(&remote->stalled, NULL, copy);
}

static bool post_atomic(struct lull_ofi *ofi, struct lull_remote *remote,
                        struct lull_access *access)
{
    const struct lull_access_request *request = &access->request;
    const struct lull_wire_atomic atomic = {.kind = request->kind,
                                            .offset = request->offset,
                                            .operand = request->operand,
                                            .expected = request->expected};
    struct lull_parcel *awaited = lull_parcel_create(ofi, LULL_PARCEL_ATOMIC, 0);
    if (awaited == NULL) {
        return false;
    }
    awaited->access = access;
    awaited->number = remote->atomics_sent++;
    access->pieces++;
    lull_parcels_append(&remote->atomics, awaited);
    struct lull_parcel *parcel = lull_frame_create(ofi, remote, LULL_FRAME_ATOMIC, sizeof atomic);
    if (parcel == NULL) {
        return false;
    }
    lull_parcel_frame(parcel)->number = awaited->number;
    lull_frame_add(parcel, &atomic, sizeof atomic);
    lull_ofi_post(ofi, remote, parcel);
    return true;
}

void lull_ofi_access(struct lull_transport *transport, struct lull_access *access)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    bool is_atomic = access->request.kind >= LULL_ACCESS_FETCH_ADD;
    lull_ofi_lock(ofi);
    /* This call holds a piece of its own, so that the access outlasts it. */
    access->pieces = 1;
    struct lull_remote *remote = lull_ofi_remote(ofi, access->request.rank);
    if (remote == NULL || !(is_atomic ? post_atomic : post_pieces)(ofi, remote, access)) {
        access->status = ofi->shut_status != 0 ? ofi->shut_status : lull_job_status(ofi->job, NULL);
    }
    if (--access->pieces == 0) {
        lull_access_finish(ofi->job, access, access->status);
    }
    lull_ofi_unlock_and_notify(ofi);
}

void lull_ofi_serve_atomic(struct lull_ofi *ofi, struct lull_remote *remote,
                           const struct lull_frame *frame)
{
    const struct lull_wire_atomic *atomic = (const void *)(frame + 1);
    const struct lull_access_request request = {.kind = (enum lull_access_kind)atomic->kind,
                                                .operand = atomic->operand,
                                                .expected = atomic->expected};
    struct lull_parcel *answer = lull_frame_create(ofi, remote, LULL_FRAME_OLD, sizeof(uint64_t));
    if (answer != NULL) {
        uint64_t old =
            lull_access_apply(&request, (char *)lull_job_segment(ofi->job) + atomic->offset);
        lull_parcel_frame(answer)->number = frame->number;
        lull_frame_add(answer, &old, sizeof old);
        lull_ofi_post(ofi, remote, answer);
    }
}

bool lull_ofi_take_old(struct lull_ofi *ofi, struct lull_remote *remote,
                       const struct lull_frame *frame)
{
    struct lull_parcel *awaited = remote->atomics.first;
    while (awaited != NULL && awaited->number != frame->number) {
        awaited = awaited->next;
    }
    if (awaited == NULL) {
        return false;
    }
    if (awaited->access->request.data != NULL) {
        memcpy(awaited->access->request.data, frame + 1, sizeof(uint64_t));
    }
    lull_parcels_remove(&remote->atomics, awaited);
    lull_parcel_end(ofi, awaited, 0);
    return true;
}
