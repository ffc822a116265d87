/* Chooses a job's transports from the table of transports. */
#ifndef LULL_JOB_TRANSPORTS_H
#define LULL_JOB_TRANSPORTS_H

#include "job/transport/transport.h"

/* Returns the transport that LULL_TRANSPORT names, or NULL if it is `auto`. */
const struct lull_transport_ops *lull_transport_requested(void);

/* Returns the requested transport if it is of the given kind, or else the table's first that is. */
const struct lull_transport_ops *lull_transport_select(bool is_network);

/* Opens the job's network transport, which adds its rails to `info`. */
int lull_network_open(lull_job *job, struct lull_peer_info *info);

#endif
