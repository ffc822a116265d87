/* Handling a ring's packets out of turn. overtake.h says when, and why order is kept. */
#include "job/transport/shm/overtake.h"

#include <stdlib.h>

static int handle(lull_job *job, struct lull_slot *slot, const char *data,
                  struct lull_reassembly **reassemblies)
{
    const struct lull_packet_header header = lull_slot_header(slot);
    if ((slot->flags & LULL_PACKET_FRAGMENT) == 0) {
        lull_deliver(job, &header, data, slot->size);
    } else {
        struct lull_reassembly *complete = NULL;
        int result =
            lull_reassembly_add(reassemblies, &header, &slot->indirect.fragment, data, &complete);
        if (result < 0) {
            return result;
        }
        if (complete != NULL) {
            lull_deliver(job, &complete->header, complete->data, complete->received);
            free(complete);
        }
    }
    slot->handler = LULL_HANDLER_NOTHING;
    slot->flags = (slot->flags & LULL_SLOT_INDIRECT) | LULL_SLOT_HANDLED;
    return 0;
}

int lull_overtake(struct lull_overtaking *self, lull_job *job, struct lull_ring_shape shape,
                  uint32_t head, struct lull_reassembly **reassemblies)
{
    struct lull_ring *ring = job->rings.by_rank[job->rank].ring;
    uint32_t tail = lull_position_slots(atomic_load(&ring->tail));
    if (tail - head < 2) {
        return 0;
    }
    /*
     * Pairs with lull_ring_free(). It orders another thread's reads of these slots, in the ring's
     * last lap, before the writes below.
     */
    (void)atomic_load(&ring->freed);
    if (self->head != head || self->resume - head - 1 >= tail - head) {
        *self = (struct lull_overtaking){.head = head, .resume = head + 1};
    }
    for (uint32_t count = tail; count-- != self->resume;) {
        struct lull_slot *slot = lull_ring_peek(ring, shape, count);
        if (slot != NULL) {
            slot->flags |= LULL_SLOT_FOUND;
        }
    }
    if (lull_ring_peek(ring, shape, head) != NULL) {
        return 0;
    }
    int packets = 0;
    for (uint32_t count = self->resume; count != tail; count++) {
        struct lull_slot *slot = lull_ring_peek(ring, shape, count);
        if (slot == NULL || (slot->flags & (LULL_SLOT_FOUND | LULL_SLOT_HANDLED)) == 0) {
            continue;
        }
        if ((slot->flags & LULL_SLOT_HANDLED) == 0) {
            int result = handle(job, slot, lull_slot_data(ring, shape, slot), reassemblies);
            if (result < 0) {
                return result;
            }
            packets++;
        }
        self->resume += self->resume == count;
    }
    return packets;
}
