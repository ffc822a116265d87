/*
 * What the transport does only because of the behaviour of particular libfabric providers. Each
 * comment names the provider and the version in which that was seen. One workaround is large enough
 * for a module of its own: see disconnect.h.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_WORKAROUNDS_H
#define LULL_JOB_TRANSPORT_OFI_WORKAROUNDS_H

#include "job/transport/ofi/types.h"

/*
 * ofi_rxm, libfabric 1.17: each read of the completion queue makes the provider take in up to 32
 * frames. If a read returned fewer, the rest would pile up as unexpected messages, which take 16
 * KiB each however small they are. So a rail reads in the largest batches that the adapter allows.
 */
#define LULL_OFI_COMPLETION_BATCH LULL_MAX_BATCH

/*
 * Debian's libfabric 1.17: libraries that it links install handlers for fatal signals as they load.
 * This is dlopen(), except that it puts the process's own handlers back afterwards.
 */
void *lull_ofi_dlopen_keeping_signals(const char *name);

/*
 * verbs, libfabric 1.17: the registration cache pins memory for writing, even for a put. The kernel
 * refuses that with EFAULT for a constant or a shared mapping of a file, and with EOPNOTSUPP for a
 * file in persistent memory. Returns whether posting `op` has failed with `status` for that reason,
 * in which case the piece must go through a bounce buffer.
 */
static inline bool lull_ofi_needs_bounce(const struct lull_operation *op, ssize_t status)
{
    return (status == -EFAULT || status == -EOPNOTSUPP) && op->kind == LULL_OPERATION_PIECE &&
           !op->is_bounced;
}

/*
 * verbs, libfabric 1.17: a write completes once the target's network card has it, even with
 * FI_DELIVERY_COMPLETE. That card orders later traffic behind the write, but another card of the
 * same host does not. This matters even if the other card belongs to another rank of the node,
 * because all those ranks map the segment and the leader receives barrier messages for all of them.
 *
 * A read on the same connection is answered only once the write is in memory. Returns whether a put
 * to `rank` must therefore read back its last LULL_READ_BACK_BYTES before it finishes.
 */
static inline bool lull_ofi_needs_read_back(const struct lull_rail *rail, int rank)
{
    return rail->is_verbs &&
           (rail->ofi->job->directory.peers[rank].rail_count != 1 || rail->ofi->has_uneven_node);
}

#define LULL_READ_BACK_BYTES ((size_t)1)

/*
 * Two providers can crash as they close an endpoint. Where that is a risk, the endpoint is leaked:
 * it stays open until the process exits, and is never polled again.
 *
 *   tcp;ofi_rxm, libfabric 1.17 and older: it cancels twice a read whose reply is half received. A
 *   read serves either a get, or a receive that has matched a large frame. A job that has quiesced
 *   has neither. Any other job cancels its receives, and polls until those and its gets have ended.
 *   It leaks the endpoint only if they do not, because a peer has stalled in mid-transfer.
 *
 *   verbs;ofi_rxm, libfabric 1.14 to 2.6: it closes each connection, with the fault that
 *   disconnect.h describes. The provider's own credit messages can arrive at any time, so draining
 *   the endpoint does not prevent that.
 *
 * A leaked endpoint must not touch memory that is reused. tcp has no thread, and moves no data
 * unless it is polled. A verbs device does, so the operations that it still holds are never freed.
 * The segment is unmapped, which leaves the device with pinned pages that nobody else uses. That
 * leaves the user's buffers. No send is zero-copy on verbs, and this call waits for the puts and
 * gets, which the devices complete or fail with no help from the other rank. If they take too long
 * the endpoint must be closed after all, because nothing else stops them.
 *
 * Returns whether the rail's endpoint is to be leaked. The caller holds the mutex.
 */
bool lull_ofi_prepare_to_leak(struct lull_rail *rail);

/* Use this instead of free() for a transport that `has_leaked_operations`. */
void lull_ofi_leak(struct lull_ofi *ofi);

#endif
