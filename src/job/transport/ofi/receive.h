/* The callbacks of the transport's sources. Each takes the mutex. */
#ifndef LULL_JOB_TRANSPORT_OFI_RECEIVE_H
#define LULL_JOB_TRANSPORT_OFI_RECEIVE_H

#include <lull/ofi.h>

/* The `complete` and `failed` callbacks of a rail's source. `arg` is the rail. */
void lull_rail_complete(lull_source *source, const void *entries, const fi_addr_t *senders,
                        size_t count, void *arg);
void lull_rail_failed(lull_source *source, const struct fi_cq_err_entry *entry, void *arg);

/* The `poll` of the source that runs handlers and retries posts. `arg` is the transport. */
int lull_ofi_deliver(lull_source *source, void *arg);

#endif
