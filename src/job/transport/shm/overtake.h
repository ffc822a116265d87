/*
 * Handling the packets behind one that has been reserved and not published. A sender that is
 * preempted in mid-send then holds up the other senders only once they have filled the ring.
 *
 * Such a packet is handled where it lies, under the source's lock, and then rewritten to have a
 * handler that does nothing. The ring's head later passes over it as usual.
 *
 * Order is kept because the slots are checked from the last to the first. If packet A was sent
 * before packet B, it was published before B was reserved. So a check that has found B finds A too.
 */
#ifndef LULL_JOB_TRANSPORT_SHM_OVERTAKE_H
#define LULL_JOB_TRANSPORT_SHM_OVERTAKE_H

#include "job/transport/receive.h"
#include "job/transport/shm/ring.h"

/* Its fields are used under the source's lock. */
struct lull_overtaking {
    uint32_t head;   /* the count of the unpublished slot */
    uint32_t resume; /* all packets between that slot and this one have been handled */
};

/*
 * Handles what it can behind the slot `head`, unless that has been published meanwhile. Returns the
 * number of packets, or the error of lull_reassembly_add().
 */
int lull_overtake(struct lull_overtaking *self, lull_job *job, struct lull_ring_shape shape,
                  uint32_t head, struct lull_reassembly **reassemblies);

#endif
