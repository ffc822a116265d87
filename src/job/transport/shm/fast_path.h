/*
 * The fast path of a small message to a rank of the same node. It is inlined into the sends and
 * bypasses the transport interface, so that such a send makes no function call.
 */
#ifndef LULL_JOB_TRANSPORT_SHM_FAST_PATH_H
#define LULL_JOB_TRANSPORT_SHM_FAST_PATH_H

#include "job/job.h"
#include "job/transport/shm/ring.h"
#include "job/transport/shm/small_copy.h"

/*
 * Pushes a message if the receiver is on this node and needs no wake-up, the data fits in a slot,
 * and the ring is known to have room. Otherwise it does nothing and returns false.
 */
LULL_INLINE bool lull_rings_try_push(const struct lull_rings *rings, int rank,
                                     struct lull_packet_header header, const void *data,
                                     size_t size)
{
    if ((unsigned)rank >= rings->ranks || size > LULL_SLOT_BYTES) {
        return false;
    }
    struct lull_ring_shape shape = {.slots = rings->slots};
    struct lull_ring *ring = rings->by_rank[rank].ring;
    uint32_t count = 0;
    if (LULL_UNLIKELY(ring == NULL || !lull_ring_try_reserve_slot(ring, shape, &count))) {
        return false;
    }
    struct lull_slot *slot = lull_ring_acquire_slot(ring, shape, count);
    lull_copy_small(slot->bytes, data, size);
    lull_slot_set_header(slot, header);
    lull_ring_publish(ring, shape, count);
    return true;
}

#endif
