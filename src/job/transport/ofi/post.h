/*
 * The way from an operation to the provider. Each peer has a send queue, which keeps its operations
 * in order while the provider has no room for them. The caller holds the transport's mutex.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_POST_H
#define LULL_JOB_TRANSPORT_OFI_POST_H

#include "job/failure/failure.h"
#include "job/transport/ofi/operation.h"

enum {
    /* A zero-copy frame is sent from three buffers: its headers, the user's data and the padding.
     */
    LULL_ZERO_COPY_IOVECS = 3
};

/* Finds or creates a peer. Returns NULL if the transport is shut down, or after failing the job. */
struct lull_ofi_peer *lull_ofi_get_peer(struct lull_ofi *ofi, int rank);

/* Chooses a path for `op`, and passes it to the provider, either now or in a later pass. */
void lull_ofi_post(struct lull_ofi *ofi, struct lull_ofi_peer *peer, struct lull_operation *op);

/* The same, on a given path. */
void lull_ofi_post_on(struct lull_ofi *ofi, struct lull_ofi_peer *peer, int path,
                      struct lull_operation *op);

/* Posts the peer's batch, which must exist. */
void lull_ofi_post_batch(struct lull_ofi *ofi, struct lull_ofi_peer *peer);

/* Makes the next lull_ofi_post_pending() visit the peer. */
void lull_ofi_mark_pending(struct lull_ofi *ofi, struct lull_ofi_peer *peer);

/* Posts what it can of all send queues and batches. Returns whether anything was posted. */
bool lull_ofi_post_pending(struct lull_ofi *ofi);

/* Handles the successful completion of a send, a write or a read, which is no longer on a list. */
void lull_ofi_complete_post(struct lull_rail *rail, struct lull_operation *op);

/*
 * Fails the job over the libfabric error `code`, unless the rank is leaving. It first waits briefly
 * in case a liveness socket gives a more precise cause, such as the death of a rank.
 */
void lull_ofi_report_error(struct lull_ofi *ofi, enum lull_cause cause, int rank, long code);

/* Reports that the provider has failed `op`, which is on no list, with `code`, and ends `op`. */
void lull_ofi_fail_post(struct lull_ofi *ofi, struct lull_operation *op, long code);

#endif
