/* Puts, gets and atomics on the segments of ranks on other nodes. */
#ifndef LULL_JOB_TRANSPORT_OFI_ACCESS_H
#define LULL_JOB_TRANSPORT_OFI_ACCESS_H

#include "job/transport/ofi/types.h"

/* The `access` of struct lull_transport_ops. */
void lull_ofi_access(struct lull_transport *transport, struct lull_access *access);

/* Performs the atomic in a validated frame, and posts the reply. The caller holds the mutex. */
void lull_ofi_serve_atomic(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                           const struct lull_frame *frame, size_t size);

/* Finishes the atomic that a reply is for, if there is one. The caller holds the mutex. */
bool lull_ofi_finish_atomic(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                            const struct lull_frame *frame);

#endif
