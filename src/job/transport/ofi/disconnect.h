/*
 * Keeps ofi_rxm from closing a verbs connection by itself.
 *
 * In libfabric 1.14 to 2.6, rxm frees a connection, then handles the receives that had completed on
 * it, and posts each again on the freed connection (rxm_close_conn). It does that in any poll or
 * send that reads the FI_SHUTDOWN event of a peer whose process has ended, and no option prevents
 * it. So lull takes that event away from rxm, and shuts the connection down. The device then fails
 * whatever was posted on it, but nothing is freed. This has two consequences:
 *
 * - rxm discards one failed receive in each read of its completion queue, and real completions wait
 *   behind them. So once a connection is lost, each poll reads the queue many times.
 * - rxm never reconnects, and reports no error for injected frames. So a lost connection fails the
 *   job, unless a death explains it or the job is ending.
 *
 * The event comes from a verbs event queue that rxm keeps private. To reach it, lull relies on two
 * facts, which hold in 1.11 to 2.6: all verbs fabrics share one writable table of operations, and
 * rxm opens the queue through that table during fi_endpoint(). Other endpoints of the process, such
 * as those of an MPI library, are unaffected.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_DISCONNECT_H
#define LULL_JOB_TRANSPORT_OFI_DISCONNECT_H

#include "job/transport/ofi/types.h"

/* Does what fi_endpoint() does, for a rail on verbs whose completion queue is open. */
int lull_ofi_create_verbs_endpoint(struct lull_rail *rail);

#endif
