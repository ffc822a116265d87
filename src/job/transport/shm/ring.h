/*
 * A rank's incoming queue: a ring in shared memory that any thread of any rank pushes to. There is
 * one for each receiver and none for each pair, so neither memory nor an idle look grows with the
 * ranks.
 *
 * A packet takes one slot, a cache line whose sequence number says that it is there, so a small one
 * costs the receiver a single miss. Data that does not fit lies in a second ring of bytes. A
 * position holds the count of both, so one compare-and-swap on the tail reserves both, and that is
 * the only locked instruction in a send. The receiver touches the tail's line only to rewind, or
 * when it goes to sleep.
 *
 * Why no wake-up is lost: the receiver sets a bit in the tail, which works only while the tail is
 * where its head is. The next reservation clears the bit, and that sender rings after it publishes.
 *
 * Packets are taken in order, under a lock, but handled outside it and so finished in any order.
 * `freed` moves only past what is finished, and senders never reserve more than a lap beyond it.
 *
 * Checked by tests/models/spin/queue.pml, and tests/models/relacy/queue.c and ring.c.
 */
#ifndef LULL_JOB_SHM_RING_H
#define LULL_JOB_SHM_RING_H

#include "job/transport/transport.h"
#include "node/doorbell.h"
#include "sys/sanitizer.h"
#include "sys/thread.h"

enum {
    LULL_SLOT_BYTES = 48
};

/* Beside the packet's own flags: its data lies in the ring of bytes. */
#define LULL_SLOT_OUTSIDE 0x80U

struct lull_slot {
    LULL_OWN_LINE _Atomic uint32_t sequence; /* its position's count of slots, plus one */
    uint32_t size;
    int32_t sender;
    uint16_t handler;
    uint8_t flags;
    _Atomic uint8_t scratch; /* never read, so any sender may write it at any time */
    union {
        char bytes[LULL_SLOT_BYTES];
        struct {
            uint32_t offset; /* of the data in the ring of bytes */
            uint32_t end;    /* the next position's count of bytes */
            struct lull_fragment fragment;
        } outside;
    };
};

_Static_assert(sizeof(struct lull_slot) == LULL_LINE_BYTES, "a slot is one line");

static inline void lull_slot_set_header(struct lull_slot *slot, struct lull_packet_header header)
{
    slot->size = header.size;
    slot->sender = header.sender;
    slot->handler = header.handler;
    slot->flags = (uint8_t)header.flags;
}

static inline struct lull_packet_header lull_slot_header(const struct lull_slot *slot)
{
    return (struct lull_packet_header){slot->size, slot->sender, slot->handler, slot->flags};
}

/* The slots follow it, and then the bytes. All zeroes is an empty ring. */
struct lull_ring {
    /* The senders'. */
    LULL_OWN_LINE _Atomic uint64_t tail;
    _Atomic uint64_t freed_seen; /* a copy of `freed`, which may safely be old */
    /* The receiver's. Intel's CPUs fetch lines in pairs, so it keeps out of the tail's pair. */
    _Alignas(2 * LULL_LINE_BYTES) _Atomic uint64_t freed;
    struct lull_doorbell_subscribers room_waiters;
    struct lull_slot slots[];
};

/* Powers of two, and the same for every ring of a host. */
struct lull_ring_shape {
    uint32_t slots;
    uint32_t bytes;
};

/*
 * A position has the count of slots in its upper half and of bytes in its lower, and each wraps by
 * itself. Bytes go in whole lines, which leaves the lowest bit for this mark.
 */
#define LULL_RING_MARK UINT64_C(1)

static inline uint32_t lull_slots_in(uint64_t position)
{
    return (uint32_t)(position >> 32);
}

static inline uint64_t lull_position(uint32_t slots, uint32_t bytes)
{
    return (uint64_t)slots << 32 | bytes;
}

static inline size_t lull_ring_size(struct lull_ring_shape shape)
{
    return sizeof(struct lull_ring) + (size_t)shape.slots * sizeof(struct lull_slot) + shape.bytes;
}

static inline struct lull_slot *lull_ring_slot(struct lull_ring *ring, struct lull_ring_shape shape,
                                               uint32_t count)
{
    return &ring->slots[count & (shape.slots - 1)];
}

static inline char *lull_ring_bytes(struct lull_ring *ring, struct lull_ring_shape shape)
{
    return (char *)&ring->slots[shape.slots];
}

/* The position after a packet of `span` bytes. What would cross the end starts a new lap. */
static inline uint64_t lull_ring_after(struct lull_ring_shape shape, uint64_t position,
                                       uint32_t span)
{
    uint32_t bytes = (uint32_t)(position & ~LULL_RING_MARK);
    uint32_t to_end = shape.bytes - (bytes & (shape.bytes - 1));
    bytes += span > to_end ? to_end + span : span;
    return lull_position(lull_slots_in(position) + 1, bytes);
}

static inline bool lull_ring_fits(struct lull_ring_shape shape, uint64_t end, uint64_t freed)
{
    return lull_slots_in(end) - lull_slots_in(freed) <= shape.slots &&
           (uint32_t)end - (uint32_t)freed <= shape.bytes;
}

/* Brings `freed_seen` up to date, and returns whether `seen`, its last value, was out of date. */
static inline bool lull_ring_learn_of_room(struct lull_ring *ring, uint64_t seen)
{
    uint64_t freed = atomic_load(&ring->freed);
    if (freed == seen) {
        return false;
    }
    /* A plain store by a sender that was held up could set it back by more than a wrap. */
    atomic_compare_exchange_strong(&ring->freed_seen, &seen, freed);
    return true;
}

/*
 * Reserves a slot and `span` bytes: whole lines, and at most half of the ring, or they might never
 * fit. Returns false if the ring is full; otherwise `start` has the mark if the receiver must be
 * rung.
 */
LULL_INLINE bool lull_ring_reserve(struct lull_ring *ring, struct lull_ring_shape shape,
                                   uint32_t span, uint64_t *start, uint64_t *end)
{
    for (;;) {
        /* Orders the receiver's reads of the space before this sender's writes to it. */
        uint64_t seen = atomic_load_explicit(&ring->freed_seen, memory_order_acquire);
        *start = atomic_load_explicit(&ring->tail, memory_order_acquire);
        *end = lull_ring_after(shape, *start, span);
        if (span != 0 && atomic_load(&ring->freed_seen) != seen) {
            /* The count of bytes may have wrapped while this thread was held up between the loads.
             */
            continue;
        }
        if (LULL_LIKELY(lull_ring_fits(shape, *end, seen))) {
            if (atomic_compare_exchange_weak_explicit(&ring->tail, start, *end,
                                                      memory_order_acquire, memory_order_relaxed)) {
                return true;
            }
        } else if (!lull_ring_learn_of_room(ring, seen)) {
            return false;
        }
    }
}

/* One try at reserving a slot alone, with no loop or call. */
LULL_INLINE bool lull_ring_reserve_quickly(struct lull_ring *ring, struct lull_ring_shape shape,
                                           uint32_t *count)
{
    uint64_t seen = atomic_load_explicit(&ring->freed_seen, memory_order_acquire);
    uint64_t start = atomic_load_explicit(&ring->tail, memory_order_relaxed) & ~LULL_RING_MARK;
    *count = lull_slots_in(start);
    return *count - lull_slots_in(seen) < shape.slots &&
           atomic_compare_exchange_weak_explicit(&ring->tail, &start, start + lull_position(1, 0),
                                                 memory_order_acquire, memory_order_relaxed);
}

/* The slot that was reserved. Its last use ended in the receiver, which may be another process. */
static inline struct lull_slot *lull_ring_begin(struct lull_ring *ring,
                                                struct lull_ring_shape shape, uint32_t count)
{
    LULL_TSAN_ACQUIRE(&ring->slots->size);
    return lull_ring_slot(ring, shape, count);
}

/* How many slots' lines a sender fetches ahead. More would be taken back by the receiver's CPU. */
#define LULL_AHEAD_SLOTS 8

/* The slot after the last that this thread sent to. It is never accessed, so it may dangle. */
extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL const struct lull_slot *lull_likely_slot;

/*
 * A send's compare-and-swap waits for the last one's stores, so a stream would pay in full for each
 * line's transfer. Stores to several lines overlap. Prefetches will not do, since AMD's CPUs drop
 * them for a line of which they have a shared copy.
 */
static inline void lull_ring_take_lines(struct lull_ring *ring, struct lull_ring_shape shape,
                                        uint32_t first)
{
    for (uint32_t count = first; count != first + LULL_AHEAD_SLOTS; count++) {
        atomic_store_explicit(&lull_ring_slot(ring, shape, count)->scratch, 0,
                              memory_order_relaxed);
    }
}

static inline void lull_ring_publish(struct lull_ring *ring, struct lull_ring_shape shape,
                                     uint32_t count)
{
    struct lull_slot *slot = lull_ring_slot(ring, shape, count);
    LULL_TSAN_RELEASE(&ring->slots->size);
    /* Orders the header and the data before the receiver's reads of them. */
    atomic_store_explicit(&slot->sequence, count + 1, memory_order_release);
    lull_prefetch_to_write(lull_ring_slot(ring, shape, count + LULL_AHEAD_SLOTS));
    if (lull_likely_slot == slot && (count + 1) % LULL_AHEAD_SLOTS == 0) {
        lull_ring_take_lines(ring, shape, count + 1);
    }
    lull_likely_slot = lull_ring_slot(ring, shape, count + 1);
}

/* The packet in the slot with this count, or NULL if it has not been published. */
static inline struct lull_slot *lull_ring_peek(struct lull_ring *ring, struct lull_ring_shape shape,
                                               uint32_t count)
{
    struct lull_slot *slot = lull_ring_slot(ring, shape, count);
    return atomic_load_explicit(&slot->sequence, memory_order_acquire) == count + 1 ? slot : NULL;
}

/*
 * If nothing has been reserved beyond `head`, moves the tail on to the start of the bytes. Returns
 * the new head. Traffic that leaves the ring nearly empty thus stays on a few warm pages.
 */
static inline uint64_t lull_ring_rewind(struct lull_ring *ring, struct lull_ring_shape shape,
                                        uint64_t head)
{
    uint64_t rewound =
        lull_position(lull_slots_in(head), ((uint32_t)head + shape.bytes - 1) & ~(shape.bytes - 1));
    uint64_t tail = head;
    return atomic_compare_exchange_strong(&ring->tail, &tail, rewound) ? rewound : head;
}

/* Asks the next sender to ring. Returns false if something has been reserved beyond `head`. */
static inline bool lull_ring_arm(struct lull_ring *ring, uint64_t head)
{
    uint64_t tail = head;
    return atomic_compare_exchange_strong(&ring->tail, &tail, head | LULL_RING_MARK) ||
           tail == (head | LULL_RING_MARK);
}

/*
 * Gives back the packets from `start` to `end`. `finished` is the receiver's own, zeroed, with an
 * entry a slot: a run that ends out of turn leaves its end there for whoever frees the run before
 * it. Both sides store and then load with seq_cst, so one of them sees the other.
 */
static inline void lull_ring_free(struct lull_ring *ring, struct lull_ring_shape shape,
                                  _Atomic uint64_t *finished, uint64_t start, uint64_t end)
{
    LULL_TSAN_RELEASE(&ring->slots->size);
    uint64_t freed = end;
    if (LULL_LIKELY(atomic_load(&ring->freed) == start)) {
        atomic_store(&ring->freed, end);
    } else {
        atomic_store(&finished[lull_slots_in(start) & (shape.slots - 1)], end | LULL_RING_MARK);
        freed = atomic_load(&ring->freed);
    }
    for (;;) {
        _Atomic uint64_t *entry = &finished[lull_slots_in(freed) & (shape.slots - 1)];
        uint64_t next = atomic_load(entry);
        /* If this thread was held up, the entry may belong to a later lap. */
        if (LULL_LIKELY(next == 0) || lull_slots_in(next) - lull_slots_in(freed) > shape.slots ||
            !atomic_compare_exchange_strong(entry, &next, 0)) {
            return;
        }
        freed = next & ~LULL_RING_MARK;
        atomic_store(&ring->freed, freed);
    }
}

#endif
