/* Parcels: making them, choosing their rails, and giving them to the provider. */
#include "job/transport/ofi/ofi.h"

#include "clock/clock.h"
#include "sys/futex.h"

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

/*
 * How long a failed operation waits for a lifeline to explain it. A dying process closes its
 * sockets one by one, and a rank that closes its rails over another's death has said so first.
 */
#define EXPLANATION_NS (500 * LULL_MS)

enum {
    /* Parcels up to this size take turns on the rails. Larger ones even out the rails' bytes. */
    SMALL_PARCEL_BYTES = 256,
    /* Large parcels that are kept for reuse, beyond those that one window takes. */
    EXTRA_SPARES = 4,
    /* One rank may take up only one of so many shares of an endpoint's queue. */
    QUEUE_SHARES = 8,
    LEAST_SHARE = 16
};

/* Each thread's own, so that taking a turn needs no atomic operation and shares no cache line. */
static LULL_THREAD_LOCAL unsigned turn;

struct lull_parcel *lull_parcel_create(struct lull_ofi *ofi, enum lull_parcel_kind kind,
                                       size_t capacity)
{
    struct lull_parcel *parcel = NULL;
    if (capacity > LULL_LARGEST_ALLOCATION) {
        capacity = LULL_LARGE_FRAME;
        parcel = lull_parcels_take(&ofi->spares);
        ofi->spare_count -= parcel != NULL;
    }
    parcel = parcel != NULL ? parcel : malloc(sizeof *parcel + capacity);
    if (parcel == NULL) {
        lull_job_fail(ofi->job, LULL_CAUSE_LOCAL_ERROR, ofi->job->rank, ENOMEM);
        return NULL;
    }
    *parcel = (struct lull_parcel){.kind = kind, .capacity = capacity};
    return parcel;
}

void lull_parcel_end(struct lull_ofi *ofi, struct lull_parcel *parcel, int status)
{
    struct lull_access *access = parcel->access;
    if (access != NULL) {
        access->status = status < 0 ? status : access->status;
        if (--access->pieces == 0) {
            lull_access_finish(ofi->job, access, access->status);
        }
    }
    if (parcel->zero_copy_sends != NULL) {
        atomic_fetch_sub(parcel->zero_copy_sends, 1);
    }
    ofi->frames_under_way -= parcel->has_packets;
    if (parcel->is_note) {
        atomic_fetch_sub(&ofi->transport.pending_control_messages, 1);
    }
    if (parcel->capacity == LULL_LARGE_FRAME &&
        ofi->spare_count < ofi->window / LULL_LARGEST_PACKET + EXTRA_SPARES) {
        /* At the front, since it is the likeliest to be in a cache. */
        lull_parcels_insert(&ofi->spares, NULL, parcel);
        ofi->spare_count++;
    } else {
        free(parcel);
    }
}

void lull_parcels_end(struct lull_ofi *ofi, struct lull_parcels *list, int status)
{
    for (struct lull_parcel *parcel = NULL; (parcel = lull_parcels_take(list)) != NULL;) {
        lull_parcel_end(ofi, parcel, status);
    }
}

struct lull_parcel *lull_frame_create(struct lull_ofi *ofi, const struct lull_remote *remote,
                                      enum lull_frame_kind kind, size_t body)
{
    struct lull_parcel *parcel =
        lull_parcel_create(ofi, LULL_PARCEL_FRAME, sizeof(struct lull_frame) + body);
    if (parcel != NULL) {
        parcel->size = sizeof(struct lull_frame);
        *lull_parcel_frame(parcel) =
            (struct lull_frame){.token = ofi->job->directory.peers[remote->rank].token,
                                .sender = ofi->job->rank,
                                .kind = kind};
    }
    return parcel;
}

void lull_ofi_suspect(struct lull_ofi *ofi, enum lull_cause cause, int rank, long code)
{
    if (!atomic_load(&ofi->job->is_leaving) && !lull_job_has_failed(ofi->job)) {
        lull_liveness_check(ofi->job, lull_now() + EXPLANATION_NS);
        lull_job_fail(ofi->job, cause, rank, lull_ofi_errno(code));
    }
}

void lull_ofi_fail(struct lull_ofi *ofi, struct lull_parcel *parcel, long code)
{
    lull_ofi_suspect(ofi, LULL_CAUSE_NETWORK, parcel->rank, code);
    lull_parcel_end(ofi, parcel, lull_job_status(ofi->job, NULL));
}

/*
 * Whether the provider is to copy it at once and make no completion. That is the quickest way, but
 * leaves it unknown when the frame has gone, so it is not for one that somebody waits to see off.
 */
static bool is_injected(const struct lull_route *route, struct lull_parcel *parcel)
{
    return parcel->kind == LULL_PARCEL_FRAME && !parcel->is_note &&
           !(parcel->has_packets && lull_parcel_frame(parcel)->kind == LULL_FRAME_CREDIT) &&
           parcel->size <= route->rail->info->tx_attr->inject_size &&
           parcel->size <= LULL_SMALL_FRAME;
}

static void mark_unconfirmed(struct lull_ofi *ofi, struct lull_remote *remote, int path)
{
    if (remote->unconfirmed_paths == 0) {
        remote->next_unconfirmed = ofi->unconfirmed;
        ofi->unconfirmed = remote;
    }
    remote->unconfirmed_paths |= (uint8_t)(1U << path);
}

static ssize_t offer_frame(const struct lull_route *route, struct lull_parcel *parcel)
{
    struct fid_ep *endpoint = route->rail->endpoint;
    if (is_injected(route, parcel)) {
        return fi_inject(endpoint, parcel->bytes, parcel->size, route->address);
    }
    if (parcel->zero_copy_sends != NULL) {
        static uint64_t zeroes;
        size_t padding = -parcel->borrowed.iov_len % sizeof zeroes;
        const struct iovec pieces[LULL_BORROWING_PIECES] = {
            {parcel->bytes, parcel->size - parcel->borrowed.iov_len - padding},
            parcel->borrowed,
            {&zeroes, padding}};
        return fi_tsendv(endpoint, pieces, NULL, LULL_BORROWING_PIECES - (padding == 0),
                         route->address, 0, parcel);
    }
    if (parcel->size > LULL_SMALL_FRAME) {
        return fi_tsend(endpoint, parcel->bytes, parcel->size, NULL, route->address, 0, parcel);
    }
    const struct iovec bytes = {parcel->bytes, parcel->size};
    const struct fi_msg message = {
        .msg_iov = &bytes, .iov_count = 1, .addr = route->address, .context = parcel};
    return fi_sendmsg(endpoint, &message,
                      FI_COMPLETION | (parcel->is_last ? FI_DELIVERY_COMPLETE : 0));
}

static bool is_read(const struct lull_parcel *parcel)
{
    return parcel->kind == LULL_PARCEL_READ_BACK ||
           (parcel->kind == LULL_PARCEL_PIECE && parcel->access->request.kind == LULL_ACCESS_GET);
}

static bool is_in_place(const struct lull_parcel *parcel)
{
    return parcel->kind == LULL_PARCEL_PIECE && !parcel->is_copy;
}

/*
 * verbs pins a piece's memory for writing, even a put's. The kernel refuses that with EFAULT for a
 * constant or a shared mapping of a file, and with EOPNOTSUPP for a file in persistent memory.
 */
static bool cannot_be_pinned(const struct lull_parcel *parcel, ssize_t status)
{
    return (status == -EFAULT || status == -EOPNOTSUPP) && is_in_place(parcel);
}

/* A completed write must have reached the target's memory, not merely have left this rank's. */
static ssize_t offer_access(const struct lull_route *route, struct lull_parcel *parcel)
{
    struct fid_ep *endpoint = route->rail->endpoint;
    const struct lull_access_request *request =
        parcel->access != NULL ? &parcel->access->request : NULL;
    enum lull_region region = request != NULL ? LULL_REGION_SEGMENT : LULL_REGION_CONTROL;
    const struct iovec bytes = {request != NULL && is_in_place(parcel) ? lull_piece_data(parcel)
                                                                       : parcel->bytes,
                                parcel->size};
    const struct fi_rma_iov target = {.addr = route->other->regions[region].base + parcel->offset +
                                              (request != NULL ? request->offset : 0),
                                      .len = parcel->size,
                                      .key = route->other->regions[region].key};
    struct fi_msg_rma message = {.msg_iov = &bytes,
                                 .iov_count = 1,
                                 .addr = route->address,
                                 .rma_iov = &target,
                                 .rma_iov_count = 1,
                                 .context = parcel};
    if (request != NULL) {
        return is_read(parcel)
                   ? fi_readmsg(endpoint, &message, FI_COMPLETION)
                   : fi_writemsg(endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
    }
    message.data = parcel->offset / sizeof(struct lull_written_note);
    return fi_writemsg(endpoint, &message,
                       FI_COMPLETION | FI_REMOTE_CQ_DATA |
                           (parcel->is_last ? FI_DELIVERY_COMPLETE : 0));
}

/* All ranks share the queue, so one that makes no progress could fill it and cut off the rest. */
static bool has_its_share(const struct lull_remote *remote, const struct lull_route *route)
{
    size_t share = lull_max(route->rail->info->tx_attr->size / QUEUE_SHARES, LEAST_SHARE);
    return remote->posted >= share * (size_t)remote->route_count;
}

/* Gives the remote's stalled parcels to the provider, in order. Returns whether any went. */
static bool offer_stalled(struct lull_ofi *ofi, struct lull_remote *remote)
{
    bool moved = false;
    for (struct lull_parcel *parcel = NULL; (parcel = remote->stalled.first) != NULL;
         moved = true) {
        const struct lull_route *route = &remote->routes[parcel->path];
        bool is_frame = parcel->kind == LULL_PARCEL_FRAME;
        if (is_frame) {
            lull_parcel_frame(parcel)->credit = remote->handled;
        }
        ssize_t status = -FI_EAGAIN;
        if (!has_its_share(remote, route)) {
            status = is_frame ? offer_frame(route, parcel) : offer_access(route, parcel);
        }
        if (status == -FI_EAGAIN) {
            lull_ofi_mark_busy(ofi, remote);
            break;
        }
        lull_parcels_remove(&remote->stalled, parcel);
        if (cannot_be_pinned(parcel, status)) {
            lull_ofi_copy_piece(ofi, remote, parcel);
            continue;
        }
        if (status < 0) {
            lull_ofi_fail(ofi, parcel, status);
            continue;
        }
        lull_rail_count(route->rail,
                        is_read(parcel) ? LULL_RAIL_RECEIVED_BYTES : LULL_RAIL_SENT_BYTES,
                        parcel->size);
        lull_rail_count(route->rail, LULL_RAIL_SENDS, 1);
        remote->reported = is_frame ? remote->handled : remote->reported;
        if (is_injected(route, parcel)) {
            if (parcel->has_packets) {
                mark_unconfirmed(ofi, remote, parcel->path);
            }
            lull_parcel_end(ofi, parcel, 0);
        } else {
            lull_parcels_append(&route->rail->posted, parcel);
            remote->posted++;
        }
    }
    return moved;
}

static int choose_path(struct lull_remote *remote, size_t size)
{
    if (size <= SMALL_PARCEL_BYTES) {
        return (int)(turn++ % (unsigned)remote->route_count);
    }
    int lightest = 0;
    for (int path = 1; path < remote->route_count; path++) {
        if (remote->routes[path].bulk_bytes < remote->routes[lightest].bulk_bytes) {
            lightest = path;
        }
    }
    remote->routes[lightest].bulk_bytes += size;
    return lightest;
}

static void post_on(struct lull_ofi *ofi, struct lull_remote *remote, int path,
                    struct lull_parcel *parcel)
{
    parcel->rank = remote->rank;
    parcel->path = path;
    lull_parcels_append(&remote->stalled, parcel);
    if (remote->stalled.first == parcel) {
        offer_stalled(ofi, remote);
    }
}

void lull_ofi_post(struct lull_ofi *ofi, struct lull_remote *remote, struct lull_parcel *parcel)
{
    post_on(ofi, remote, choose_path(remote, parcel->size), parcel);
}

/*
 * verbs completes a write when the target's card has it, whatever FI_DELIVERY_COMPLETE asks for.
 * That card orders what it gets later behind the write, but another card of the host's does not,
 * even a neighbour's: all ranks there map the segment, and one hears of barriers for the rest.
 * A read on the same connection is answered only once the write is in memory.
 */
void lull_ofi_succeed(struct lull_rail *rail, struct lull_parcel *parcel)
{
    struct lull_ofi *ofi = rail->ofi;
    ofi->remotes[parcel->rank]->posted--;
    if (parcel->is_copy && parcel->access->request.kind == LULL_ACCESS_GET) {
        memcpy(lull_piece_data(parcel), parcel->bytes, parcel->size);
    }
    if (!rail->is_verbs || parcel->kind != LULL_PARCEL_PIECE || is_read(parcel) ||
        (ofi->job->directory.peers[parcel->rank].rail_count == 1 && !ofi->has_uneven_host)) {
        lull_parcel_end(ofi, parcel, 0);
    } else if (ofi->shut_status != 0) {
        lull_parcel_end(ofi, parcel, ofi->shut_status);
    } else {
        parcel->kind = LULL_PARCEL_READ_BACK;
        parcel->offset += parcel->size - LULL_READ_BACK_BYTES;
        parcel->size = LULL_READ_BACK_BYTES;
        post_on(ofi, ofi->remotes[parcel->rank], parcel->path, parcel);
    }
}

/* A provider that had to queue injected frames sends them first, so an empty frame vouches for
 * them. */
static void confirm_injections(struct lull_ofi *ofi, struct lull_remote *remote)
{
    unsigned paths = remote->unconfirmed_paths;
    remote->unconfirmed_paths = 0;
    for (; paths != 0; paths &= paths - 1) {
        struct lull_parcel *parcel = lull_frame_create(ofi, remote, LULL_FRAME_CREDIT, 0);
        if (parcel != NULL) {
            parcel->has_packets = true;
            ofi->frames_under_way++;
            post_on(ofi, remote, __builtin_ctz(paths), parcel);
        }
    }
}

bool lull_ofi_see_off(struct lull_transport *transport)
{
    struct lull_ofi *ofi = (struct lull_ofi *)transport;
    lull_ofi_lock(ofi);
    bool posts = ofi->unconfirmed != NULL;
    while (ofi->unconfirmed != NULL) {
        struct lull_remote *remote = ofi->unconfirmed;
        ofi->unconfirmed = remote->next_unconfirmed;
        confirm_injections(ofi, remote);
    }
    bool are_off = ofi->frames_under_way == 0;
    (posts ? lull_ofi_unlock_and_notify : lull_ofi_unlock)(ofi);
    return are_off;
}

void lull_ofi_post_batch(struct lull_ofi *ofi, struct lull_remote *remote)
{
    struct lull_parcel *batch = remote->batch;
    if (batch != NULL) {
        remote->batch = NULL;
        lull_ofi_post(ofi, remote, batch);
    }
}

void lull_ofi_mark_busy(struct lull_ofi *ofi, struct lull_remote *remote)
{
    if (!remote->is_busy) {
        remote->is_busy = true;
        remote->next_busy = ofi->busy;
        ofi->busy = remote;
    }
}

bool lull_ofi_flush(struct lull_ofi *ofi)
{
    bool moved = false;
    struct lull_remote *next = ofi->busy;
    ofi->busy = NULL;
    while (next != NULL) {
        struct lull_remote *remote = next;
        next = remote->next_busy;
        remote->is_busy = false;
        moved |= offer_stalled(ofi, remote);
        /* Behind a stalled parcel, the batch may as well go on filling. */
        if (remote->stalled.first == NULL && remote->batch != NULL) {
            lull_ofi_post_batch(ofi, remote);
            moved = true;
        }
    }
    if (moved) {
        /* The time that this took is no pause in a stream. */
        ofi->last_send_ticks = lull_ticks();
    }
    return moved;
}
