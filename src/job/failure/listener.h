/*
 * The listening end of the liveness sockets, through which the kernel reports a rank's death.
 *
 * A rank listens on one Unix socket, and on one TCP socket for each rail. The ranks that monitor it
 * connect (failure/monitor.h), but it does not accept their connections. These stay in the kernel's
 * accept queue whether the rank is running or stopped, and the kernel resets them when the process
 * ends. Until then no process is woken. libfabric cannot serve this purpose: its reliable endpoints
 * hide a lost connection, and try for ever to make it again.
 *
 * A rank that leaves, or learns of a failure, accepts the connections and writes an announcement to
 * each: 0 for a clean exit, or the failure code. A failure thus spreads through the job, and a rank
 * that exits because another has died is not blamed for the failure.
 */
#ifndef LULL_JOB_FAILURE_LISTENER_H
#define LULL_JOB_FAILURE_LISTENER_H

#include "job/job.h"

/* Listens for the other ranks of the node, and stores the socket's name in `info`. */
int lull_liveness_listen_on_node(lull_job *job, struct lull_peer_info *info);

/*
 * Listens on each rail of `info` that has an IP address, and stores the port there. If none has
 * one, as on Slingshot or EFA, it tries the address of the host's name, and stores that as
 * `host_address`.
 */
int lull_liveness_listen_on_rails(lull_job *job, struct lull_peer_info *info);

/* Announces a failure code or 0. Only the first call has an effect. Any thread may call it. */
void lull_liveness_announce(lull_job *job, uint64_t code);

void lull_listeners_free(struct lull_listeners *listeners);

#endif
