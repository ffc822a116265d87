/*
 * Keeps stalled senders from blocking other ranks' large frames.
 *
 * A provider moves a large frame only while its sender makes progress, and the frame holds one of
 * the rail's few large receive buffers meanwhile. So a sender whose frame has been waiting tells
 * the receiver, which then posts one more buffer that matches only this sender's tag. A stalled
 * sender makes no such request. Neither does one whose provider completes a frame before the
 * receiver has matched it, as tcp does from libfabric 1.18: nothing tells it that the frame waits.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_STARVATION_H
#define LULL_JOB_TRANSPORT_OFI_STARVATION_H

#include "job/transport/ofi/types.h"

/* Adds the timer that sends those requests. */
int lull_ofi_starvation_start(struct lull_ofi *ofi);

/* Call it with the mutex held, whenever a large frame has been posted or has completed. */
void lull_ofi_watch_large_frames(struct lull_ofi *ofi);

#endif
