/*
 * Telling a rank when puts from other nodes may be landing in its segment.
 *
 * Such a put causes no completion at its target, so a wait for it has to wake periodically. To
 * spare an idle job that cost, a rank announces its first put to a peer, and takes that back once
 * it has made none for a while. The announcement is an event at the target, whose waits then have
 * timed sleeps for as long as any rank is announced. If a rank makes no progress, it merely stays
 * announced.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_WRITERS_H
#define LULL_JOB_TRANSPORT_OFI_WRITERS_H

#include "job/transport/ofi/types.h"

/* Adds the timer that takes announcements back. */
int lull_ofi_writers_start(struct lull_ofi *ofi);

/* Call it before posting a put. The caller holds the mutex, here and in the next call. */
void lull_ofi_announce_put(struct lull_ofi *ofi, struct lull_ofi_peer *peer,
                           struct lull_access *put);

/* Acts on a LULL_FRAME_WRITER. */
void lull_ofi_receive_writer(struct lull_ofi *ofi, struct lull_ofi_peer *peer, uint32_t sequence);

#endif
