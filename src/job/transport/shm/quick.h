/* The short path of a small message to a rank on this host: inline, with no call and no loop. */
#ifndef LULL_JOB_SHM_QUICK_H
#define LULL_JOB_SHM_QUICK_H

#include "job/transport/shm/ring.h"

/* The rings of a host. */
struct lull_rings {
    struct lull_ring **by_rank; /* NULL for a rank on another host */
    struct lull_ring_shape shape;
    unsigned ranks;
};

/* Copies the first and the last `width` bytes, which may overlap. */
LULL_INLINE void lull_copy_ends(char *to, const char *from, size_t size, size_t width)
{
    memcpy(to, from, width);
    memcpy(to + size - width, from + size - width, width);
}

LULL_INLINE void lull_copy_small(char *to, const char *from, size_t size)
{
    if (size > 16) {
        lull_copy_ends(to, from, size, 16);
        memcpy(to + size / 2 - 8, from + size / 2 - 8, 16);
    } else if (LULL_LIKELY(size >= 8)) {
        lull_copy_ends(to, from, size, 8);
    } else if (size >= 4) {
        lull_copy_ends(to, from, size, 4);
    } else if (size > 0) {
        lull_copy_ends(to, from, size, 1);
        to[size / 2] = from[size / 2];
    }
}

/*
 * Returns false, having done nothing, unless the rank is here and awake, the data fits a slot, and
 * the ring is known to have room.
 */
LULL_INLINE bool lull_rings_push_quickly(const struct lull_rings *rings, int rank,
                                         struct lull_packet_header header, const void *data,
                                         size_t size)
{
    if ((unsigned)rank >= rings->ranks || size > LULL_SLOT_BYTES) {
        return false;
    }
    struct lull_ring_shape shape = rings->shape;
    struct lull_ring *ring = rings->by_rank[rank];
    uint32_t count = 0;
    if (LULL_UNLIKELY(ring == NULL || !lull_ring_reserve_quickly(ring, shape, &count))) {
        return false;
    }
    struct lull_slot *slot = lull_ring_begin(ring, shape, count);
    lull_copy_small(slot->bytes, data, size);
    lull_slot_set_header(slot, header);
    lull_ring_publish(ring, shape, count);
    return true;
}

#endif
