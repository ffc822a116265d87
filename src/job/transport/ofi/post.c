/* Creates peers, spreads their operations over the rails, and makes the libfabric calls for them.
 */
#include "job/transport/ofi/post.h"

#include "adapters/ofi_source.h"
#include "clock/clock.h"
#include "job/bootstrap/paths.h"
#include "job/failure/monitor.h"
#include "job/transport/ofi/starvation.h"
#include "job/transport/ofi/workarounds.h"

#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>
#include <stdlib.h>

/*
 * How long a failed operation waits for a liveness socket to show the cause. A dying process closes
 * its sockets one at a time, so the provider can notice first. A rank that closes its rails because
 * another has died has announced that failure beforehand.
 */
#define LIVENESS_WAIT_NS (500 * LULL_MS)

enum {
    /* Operations up to this size go round-robin. Larger ones balance the bytes on each rail. */
    MAX_ROUND_ROBIN_BYTES = 256,
    /* One peer may fill only one of this many shares of the free part of a transmit queue. */
    QUEUE_SHARES = 8
};

/* Each thread has its own, so that advancing it needs no atomic operation or shared cache line. */
static LULL_THREAD_LOCAL unsigned round_robin;

struct lull_ofi_peer *lull_ofi_get_peer(struct lull_ofi *ofi, int rank)
{
    if (LULL_UNLIKELY(ofi->shutdown_status != 0)) {
        return NULL;
    }
    if (LULL_LIKELY(ofi->peers[rank] != NULL)) {
        return ofi->peers[rank];
    }
    lull_job *job = ofi->job;
    struct lull_path paths[LULL_MAX_PATHS];
    int count = lull_directory_paths(&job->directory, job->rank, rank, paths);
    struct lull_ofi_peer *peer = calloc(1, sizeof *peer + (size_t)count * sizeof *peer->routes);
    int error = peer == NULL ? ENOMEM : 0;
    for (int path = 0; error == 0 && path < count; path++) {
        struct lull_route *route = &peer->routes[path];
        route->rail = &ofi->rails[paths[path].own];
        route->remote = lull_directory_rail(&job->directory, rank, paths[path].other);
        int inserted =
            fi_av_insert(route->rail->av, route->remote->address, 1, &route->address, 0, NULL);
        error = inserted == 1 ? 0 : lull_ofi_errno(inserted);
    }
    if (error != 0) {
        free(peer);
        lull_job_fail(job, LULL_CAUSE_LOCAL_ERROR, job->rank, error);
        return NULL;
    }
    peer->rank = rank;
    peer->route_count = count;
    ofi->peers[rank] = peer;
    return peer;
}

void lull_ofi_report_error(struct lull_ofi *ofi, enum lull_cause cause, int rank, long code)
{
    if (!atomic_load(&ofi->job->is_leaving) && !lull_job_has_failed(ofi->job)) {
        lull_liveness_check(ofi->job, lull_now() + LIVENESS_WAIT_NS);
        lull_job_fail(ofi->job, cause, rank, lull_ofi_errno(code));
    }
}

void lull_ofi_fail_post(struct lull_ofi *ofi, struct lull_operation *op, long code)
{
    lull_ofi_report_error(ofi, LULL_CAUSE_NETWORK, op->rank, code);
    lull_operation_end(ofi, op, lull_job_status(ofi->job, NULL));
}

/* ---- The libfabric calls ---- */

/*
 * Returns whether `op` is sent with fi_inject(), which copies it at once and reports no completion.
 * That is the fastest way, but it leaves unknown when the frame has been sent. So it is not used
 * for frames whose completions are waited for: control messages, pieces of accesses, and the frame
 * that confirms a flush.
 */
static bool is_injected(const struct lull_route *route, struct lull_operation *op)
{
    return op->kind == LULL_OPERATION_FRAME && !op->is_control && op->access == NULL &&
           !(op->blocks_flush && lull_operation_frame(op)->kind == LULL_FRAME_CREDIT) &&
           op->size <= route->rail->info->tx_attr->inject_size &&
           op->size <= LULL_SMALL_FRAME_BYTES;
}

static uint64_t completion_flags(const struct lull_operation *op)
{
    return FI_COMPLETION | (op->needs_delivery ? FI_DELIVERY_COMPLETE : 0);
}

static ssize_t send_frame(const struct lull_route *route, struct lull_operation *op)
{
    struct fid_ep *endpoint = route->rail->endpoint;
    uint64_t tag = (uint64_t)lull_operation_frame(op)->sender;
    if (is_injected(route, op)) {
        return fi_inject(endpoint, op->bytes, op->size, route->address);
    }
    if (op->zero_copy_sends != NULL) {
        static uint64_t zeroes;
        size_t padding = -op->zero_copy_data.iov_len % sizeof zeroes;
        const struct iovec iovecs[LULL_ZERO_COPY_IOVECS] = {
            {op->bytes, op->size - op->zero_copy_data.iov_len - padding},
            op->zero_copy_data,
            {&zeroes, padding}};
        return fi_tsendv(endpoint, iovecs, NULL, LULL_ZERO_COPY_IOVECS - (padding == 0),
                         route->address, tag, op);
    }
    if (lull_operation_is_large_frame(op)) {
        return fi_tsend(endpoint, op->bytes, op->size, NULL, route->address, tag, op);
    }
    const struct iovec local = {op->bytes, op->size};
    const struct fi_msg message = {
        .msg_iov = &local, .iov_count = 1, .addr = route->address, .context = op};
    return fi_sendmsg(endpoint, &message, completion_flags(op));
}

static bool is_read(const struct lull_operation *op)
{
    return op->kind == LULL_OPERATION_READ_BACK ||
           (op->kind == LULL_OPERATION_PIECE && op->access->request.kind == LULL_ACCESS_GET);
}

/* Returns where a piece lies in the user's memory. */
static char *user_data(const struct lull_operation *piece)
{
    return (char *)piece->access->request.data + piece->offset;
}

/* Starts a piece of a put or a get, or a read-back. */
static ssize_t start_rma(const struct lull_route *route, struct lull_operation *op)
{
    struct fid_ep *endpoint = route->rail->endpoint;
    struct iovec local = {op->bytes, op->size};
    struct fi_rma_iov remote = {.addr = route->remote->segment_base + op->access->request.offset +
                                        op->offset,
                                .len = op->size,
                                .key = route->remote->segment_key};
    struct fi_msg_rma message = {.msg_iov = &local,
                                 .iov_count = 1,
                                 .addr = route->address,
                                 .rma_iov = &remote,
                                 .rma_iov_count = 1,
                                 .context = op};
    if (op->kind == LULL_OPERATION_PIECE && !op->is_bounced) {
        local.iov_base = user_data(op);
    }
    /* A put may complete only once it is in the target's memory, not when it has left this rank. */
    return is_read(op) ? fi_readmsg(endpoint, &message, FI_COMPLETION)
                       : fi_writemsg(endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE);
}

/* ---- The send queues ---- */

void lull_ofi_mark_pending(struct lull_ofi *ofi, struct lull_ofi_peer *peer)
{
    if (!peer->is_pending) {
        peer->is_pending = true;
        peer->next_pending = ofi->pending_peers;
        ofi->pending_peers = peer;
    }
}

/* Records that packets have been injected on the path, so that the next flush confirms them. */
static void mark_unconfirmed(struct lull_ofi *ofi, struct lull_ofi_peer *peer, int path)
{
    if (peer->unconfirmed_paths == 0) {
        peer->next_unconfirmed = ofi->unconfirmed_peers;
        ofi->unconfirmed_peers = peer;
    }
    peer->unconfirmed_paths |= (uint8_t)(1U << path);
}

/*
 * All peers share an endpoint's transmit queue, and operations for a peer that makes no progress
 * stay in it. So a peer's share shrinks as the queue fills, and the last quarter is only for peers
 * that have nothing in it. With rxm's 2,048 places, it takes over 500 stalled peers to block the
 * others.
 */
static bool has_used_its_share(const struct lull_ofi_peer *peer, const struct lull_route *route)
{
    size_t shared = route->rail->info->tx_attr->size / 4 * 3;
    size_t share =
        lull_max((shared - lull_min(route->rail->posted_count, shared)) / QUEUE_SHARES, 1);
    return peer->posted_count >= share * (size_t)peer->route_count;
}

/* Replaces a piece that is on no list by one with a bounce buffer, at the front of the queue. */
static void bounce_piece(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                         struct lull_operation *piece)
{
    struct lull_operation *copy = lull_operation_create(ofi, LULL_OPERATION_PIECE, piece->size);
    if (copy == NULL) {
        lull_operation_end(ofi, piece, lull_job_status(ofi->job, NULL));
        return;
    }
    size_t capacity = copy->capacity;
    *copy = *piece;
    copy->capacity = capacity;
    copy->is_bounced = true;
    if (!is_read(piece)) {
        memcpy(copy->bytes, user_data(piece), piece->size);
    }
    free(piece);
    lull_operations_insert(&peer->send_queue, NULL, copy);
}

/* Does the accounting for an operation that the provider has just accepted. */
static void record_post(struct lull_ofi *ofi, struct lull_ofi_peer *peer, struct lull_operation *op)
{
    const struct lull_route *route = &peer->routes[op->path];
    _Atomic uint64_t *counters = route->rail->stats->counters;
    lull_ofi_count(&counters[is_read(op) ? LULL_RAIL_RECEIVED_BYTES : LULL_RAIL_SENT_BYTES],
                   op->size);
    lull_ofi_count(&counters[LULL_RAIL_SENDS], 1);
    if (op->kind == LULL_OPERATION_FRAME) {
        peer->bytes_reported = peer->bytes_handled;
    }
    if (lull_operation_is_large_frame(op)) {
        lull_ofi_watch_large_frames(ofi);
    }
    if (is_injected(route, op)) {
        if (op->blocks_flush) {
            mark_unconfirmed(ofi, peer, op->path);
        }
        lull_operation_end(ofi, op, 0);
    } else {
        lull_operations_append(&route->rail->posted, op);
        peer->posted_count++;
        route->rail->posted_count++;
    }
}

/* Passes the send queue to the provider until that has no room. Returns whether it took any. */
static bool drain_send_queue(struct lull_ofi *ofi, struct lull_ofi_peer *peer)
{
    bool progressed = false;
    while (peer->send_queue.first != NULL) {
        struct lull_operation *op = peer->send_queue.first;
        const struct lull_route *route = &peer->routes[op->path];
        bool is_frame = op->kind == LULL_OPERATION_FRAME;
        if (is_frame) {
            lull_operation_frame(op)->credit = peer->bytes_handled;
        }
        ssize_t status = -FI_EAGAIN;
        if (!has_used_its_share(peer, route)) {
            status = is_frame ? send_frame(route, op) : start_rma(route, op);
        }
        if (status == -FI_EAGAIN) {
            lull_ofi_mark_pending(ofi, peer);
            break;
        }
        lull_operations_remove(&peer->send_queue, op);
        if (status >= 0) {
            record_post(ofi, peer, op);
        } else if (lull_ofi_needs_bounce(op, status)) {
            bounce_piece(ofi, peer, op);
        } else {
            lull_ofi_fail_post(ofi, op, status);
        }
        progressed = true;
    }
    return progressed;
}

static int choose_path(struct lull_ofi_peer *peer, size_t size)
{
    if (size <= MAX_ROUND_ROBIN_BYTES) {
        return (int)(round_robin++ % (unsigned)peer->route_count);
    }
    int least_used = 0;
    for (int path = 1; path < peer->route_count; path++) {
        if (peer->routes[path].bulk_bytes < peer->routes[least_used].bulk_bytes) {
            least_used = path;
        }
    }
    peer->routes[least_used].bulk_bytes += size;
    return least_used;
}

void lull_ofi_post_on(struct lull_ofi *ofi, struct lull_ofi_peer *peer, int path,
                      struct lull_operation *op)
{
    op->rank = peer->rank;
    op->path = path;
    lull_operations_append(&peer->send_queue, op);
    if (peer->send_queue.first == op) {
        drain_send_queue(ofi, peer);
    }
}

void lull_ofi_post(struct lull_ofi *ofi, struct lull_ofi_peer *peer, struct lull_operation *op)
{
    lull_ofi_post_on(ofi, peer, choose_path(peer, op->size), op);
}

void lull_ofi_post_batch(struct lull_ofi *ofi, struct lull_ofi_peer *peer)
{
    struct lull_operation *batch = peer->batch;
    peer->batch = NULL;
    lull_ofi_post(ofi, peer, batch);
}

bool lull_ofi_post_pending(struct lull_ofi *ofi)
{
    bool progressed = false;
    struct lull_ofi_peer *next = ofi->pending_peers;
    ofi->pending_peers = NULL;
    while (next != NULL) {
        struct lull_ofi_peer *peer = next;
        next = peer->next_pending;
        peer->is_pending = false;
        progressed |= drain_send_queue(ofi, peer);
        /* While the send queue is blocked, the batch may as well go on collecting packets. */
        if (peer->send_queue.first == NULL && peer->batch != NULL) {
            lull_ofi_post_batch(ofi, peer);
            progressed = true;
        }
    }
    if (progressed) {
        /* The time spent in the provider must not count as a pause that ends a burst (send.c). */
        ofi->last_send_ticks = lull_ticks();
    }
    return progressed;
}

void lull_ofi_complete_post(struct lull_rail *rail, struct lull_operation *op)
{
    struct lull_ofi *ofi = rail->ofi;
    struct lull_ofi_peer *peer = ofi->peers[op->rank];
    peer->posted_count--;
    rail->posted_count--;
    if (lull_operation_is_large_frame(op) && (peer->requesting_paths >> op->path & 1) != 0) {
        peer->requesting_paths &= (uint8_t) ~(1U << op->path);
        lull_ofi_watch_large_frames(ofi);
    }
    if (op->is_bounced && op->access->request.kind == LULL_ACCESS_GET) {
        memcpy(user_data(op), op->bytes, op->size);
    }
    bool is_put = op->kind == LULL_OPERATION_PIECE && !is_read(op);
    if (!is_put || !lull_ofi_needs_read_back(rail, op->rank)) {
        lull_operation_end(ofi, op, 0);
    } else if (ofi->shutdown_status != 0) {
        lull_operation_end(ofi, op, ofi->shutdown_status);
    } else {
        op->kind = LULL_OPERATION_READ_BACK;
        op->offset += op->size - LULL_READ_BACK_BYTES;
        op->size = LULL_READ_BACK_BYTES;
        lull_ofi_post_on(ofi, peer, op->path, op);
    }
}
