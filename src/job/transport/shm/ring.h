/*
 * A rank's incoming queue: a multi-producer ring buffer in shared memory, to which any thread of
 * any rank may push. There is one ring for each receiver rather than one for each pair of ranks, so
 * neither a rank's memory nor the cost of an idle poll grows with the number of ranks.
 *
 * A packet takes one slot. A slot is a cache line whose sequence number shows that the packet has
 * been published, so a small packet costs the receiver a single cache miss. Data that does not fit
 * in the slot goes into a second ring, of bytes. A position holds the counts of both rings, so one
 * compare-and-swap on the tail reserves space in both, and that is the only locked instruction in a
 * send. The receiver touches the tail's line only to rewind the ring, before it sleeps, and in a
 * rare check for a stalled sender (see overtake.h).
 *
 * Why no wake-up is lost: before it sleeps, the receiver sets a flag in the tail with a
 * compare-and-swap that succeeds only while the tail equals its head. The next reservation clears
 * the flag, and the sender that made it wakes the receiver after publishing.
 *
 * The receiver's threads take packets in order, under a lock, but handle them outside the lock and
 * so finish them in any order. `freed` advances only past finished packets, and senders never
 * reserve more than one lap beyond it.
 *
 * Checked by tests/models/spin/queue.pml, and by tests/models/relacy/queue.c and ring.c.
 */
#ifndef LULL_JOB_TRANSPORT_SHM_RING_H
#define LULL_JOB_TRANSPORT_SHM_RING_H

#include "job/transport/packet.h"
#include "node/doorbell.h"
#include "sys/sanitizer.h"
#include "sys/thread.h"

enum {
    LULL_SLOT_BYTES = 48
};

/* A slot's flags, in addition to the packet's own. The receiver sets the last two (overtake.h). */
#define LULL_SLOT_INDIRECT 0x80U /* the data is in the byte ring */
#define LULL_SLOT_FOUND 0x40U
#define LULL_SLOT_HANDLED 0x20U

struct lull_slot {
    LULL_OWN_LINE _Atomic uint32_t sequence; /* the slot count of its position, plus one */
    uint32_t size;
    int32_t sender;
    uint16_t handler;
    uint8_t flags;
    _Atomic uint8_t scratch; /* never read; see lull_ring_claim_lines() */
    union {
        char bytes[LULL_SLOT_BYTES];
        struct {
            uint32_t offset; /* of the data in the byte ring */
            uint32_t end;    /* the byte count of the next position */
            struct lull_fragment fragment;
        } indirect;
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

/* The byte ring follows the slots. Zeroed memory is an empty ring. */
struct lull_ring {
    /* The senders write these. */
    LULL_OWN_LINE _Atomic uint64_t tail;
    _Atomic uint64_t freed_cached; /* a copy of `freed`, which may safely be stale */
    /* The receiver writes this. Intel's CPUs fetch lines in pairs, so it avoids the tail's pair. */
    _Alignas(2 * LULL_LINE_BYTES) _Atomic uint64_t freed;
    struct lull_doorbell_subscribers room_subscribers;
    struct lull_slot slots[];
};

/* The capacities are powers of two, and are the same for every ring of a node. */
struct lull_ring_shape {
    uint32_t slots;
    uint32_t bytes;
};

/*
 * A position has the slot count in its upper half and the byte count in its lower half, and each
 * wraps independently. Bytes are reserved in whole lines, which leaves the lowest bit for a flag.
 * In the tail the flag requests a wake-up. In a `finished` entry it makes the entry nonzero.
 */
#define LULL_POSITION_FLAG UINT64_C(1)

static inline uint32_t lull_position_slots(uint64_t position)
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

static inline const char *lull_slot_data(struct lull_ring *ring, struct lull_ring_shape shape,
                                         const struct lull_slot *slot)
{
    return LULL_UNLIKELY((slot->flags & LULL_SLOT_INDIRECT) != 0)
               ? lull_ring_bytes(ring, shape) + slot->indirect.offset
               : slot->bytes;
}

/* Returns the position after a packet of `span` bytes. Data that would wrap starts a new lap. */
static inline uint64_t lull_ring_after(struct lull_ring_shape shape, uint64_t position,
                                       uint32_t span)
{
    uint32_t bytes = (uint32_t)(position & ~LULL_POSITION_FLAG);
    uint32_t to_end = shape.bytes - (bytes & (shape.bytes - 1));
    bytes += span > to_end ? to_end + span : span;
    return lull_position(lull_position_slots(position) + 1, bytes);
}

static inline bool lull_ring_fits(struct lull_ring_shape shape, uint64_t end, uint64_t freed)
{
    return lull_position_slots(end) - lull_position_slots(freed) <= shape.slots &&
           (uint32_t)end - (uint32_t)freed <= shape.bytes;
}

/* Updates `freed_cached`, and returns whether `cached`, the value read from it, was stale. */
static inline bool lull_ring_refresh_freed(struct lull_ring *ring, uint64_t cached)
{
    uint64_t freed = atomic_load(&ring->freed);
    if (freed == cached) {
        return false;
    }
    /* With a plain store, a preempted sender could set the copy back by more than a full wrap. */
    atomic_compare_exchange_strong(&ring->freed_cached, &cached, freed);
    return true;
}

/*
 * Reserves a slot and `span` bytes, or returns false if the ring is full. `span` must be whole
 * lines, and at most half of the byte ring, or it might never fit. If `*start` has the flag, the
 * caller must wake the receiver after publishing.
 */
LULL_INLINE bool lull_ring_reserve(struct lull_ring *ring, struct lull_ring_shape shape,
                                   uint32_t span, uint64_t *start, uint64_t *end)
{
    for (;;) {
        /*
         * Pairs with lull_ring_free() through lull_ring_refresh_freed(). It orders the receiver's
         * reads of the freed space before this sender's writes to it.
         */
        uint64_t cached = atomic_load_explicit(&ring->freed_cached, memory_order_acquire);
        *start = atomic_load_explicit(&ring->tail, memory_order_acquire);
        *end = lull_ring_after(shape, *start, span);
        if (span != 0 && atomic_load(&ring->freed_cached) != cached) {
            /* The byte count may have wrapped if this thread was preempted between the loads. */
            continue;
        }
        if (LULL_LIKELY(lull_ring_fits(shape, *end, cached))) {
            if (atomic_compare_exchange_weak_explicit(&ring->tail, start, *end,
                                                      memory_order_acquire, memory_order_relaxed)) {
                return true;
            }
        } else if (!lull_ring_refresh_freed(ring, cached)) {
            return false;
        }
    }
}

/* Makes one attempt to reserve a slot with no bytes. It fails if the tail has the flag. */
LULL_INLINE bool lull_ring_try_reserve_slot(struct lull_ring *ring, struct lull_ring_shape shape,
                                            uint32_t *count)
{
    uint64_t cached = atomic_load_explicit(&ring->freed_cached, memory_order_acquire);
    uint64_t start = atomic_load_explicit(&ring->tail, memory_order_relaxed) & ~LULL_POSITION_FLAG;
    *count = lull_position_slots(start);
    return *count - lull_position_slots(cached) < shape.slots &&
           atomic_compare_exchange_weak_explicit(&ring->tail, &start, start + lull_position(1, 0),
                                                 memory_order_acquire, memory_order_relaxed);
}

/*
 * Returns a reserved slot. ThreadSanitizer needs the annotation because the slot's previous use was
 * ended by the receiver, which may be a process that it does not see.
 */
static inline struct lull_slot *lull_ring_acquire_slot(struct lull_ring *ring,
                                                       struct lull_ring_shape shape, uint32_t count)
{
    LULL_TSAN_ACQUIRE(&ring->slots->size);
    return lull_ring_slot(ring, shape, count);
}

/* How many slots a sender fetches ahead. The receiver's CPU would take any further ones back. */
#define LULL_PREFETCH_SLOTS 8

/* The line that this thread's next send will probably write. It is only compared and prefetched, so
 * it may dangle. */
extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL const void *lull_next_line_hint;

/*
 * Takes ownership of the cache lines of the next slots, by storing to each. A send's
 * compare-and-swap waits for the previous send's stores, so a stream would otherwise pay for one
 * line transfer after another, whereas these stores overlap. Prefetches would not work, because
 * AMD's CPUs drop them for a line of which they already hold a shared copy.
 */
static inline void lull_ring_claim_lines(struct lull_ring *ring, struct lull_ring_shape shape,
                                         uint32_t first)
{
    for (uint32_t count = first; count != first + LULL_PREFETCH_SLOTS; count++) {
        atomic_store_explicit(&lull_ring_slot(ring, shape, count)->scratch, 0,
                              memory_order_relaxed);
    }
}

static inline void lull_ring_publish(struct lull_ring *ring, struct lull_ring_shape shape,
                                     uint32_t count)
{
    struct lull_slot *slot = lull_ring_slot(ring, shape, count);
    LULL_TSAN_RELEASE(&ring->slots->size);
    /* Pairs with lull_ring_peek(), so that the receiver sees the header and the data. */
    atomic_store_explicit(&slot->sequence, count + 1, memory_order_release);
    lull_prefetch_to_write(lull_ring_slot(ring, shape, count + LULL_PREFETCH_SLOTS));
    /* If the previous slot was this thread's too, it is probably sending a stream. */
    if (lull_next_line_hint == slot && (count + 1) % LULL_PREFETCH_SLOTS == 0) {
        lull_ring_claim_lines(ring, shape, count + 1);
    }
    lull_next_line_hint = lull_ring_slot(ring, shape, count + 1);
}

/* Returns the slot with this count, or NULL if its packet has not been published. */
static inline struct lull_slot *lull_ring_peek(struct lull_ring *ring, struct lull_ring_shape shape,
                                               uint32_t count)
{
    struct lull_slot *slot = lull_ring_slot(ring, shape, count);
    return atomic_load_explicit(&slot->sequence, memory_order_acquire) == count + 1 ? slot : NULL;
}

/*
 * If nothing has been reserved beyond `head`, advances the tail to the start of the byte ring.
 * Returns the new head. This keeps traffic that leaves the ring nearly empty on a few warm pages.
 */
static inline uint64_t lull_ring_rewind(struct lull_ring *ring, struct lull_ring_shape shape,
                                        uint64_t head)
{
    uint64_t rewound = lull_position(lull_position_slots(head),
                                     ((uint32_t)head + shape.bytes - 1) & ~(shape.bytes - 1));
    uint64_t tail = head;
    return atomic_compare_exchange_strong(&ring->tail, &tail, rewound) ? rewound : head;
}

/* Requests a wake-up from the next sender. Returns false if there is a reservation past `head`. */
static inline bool lull_ring_arm(struct lull_ring *ring, uint64_t head)
{
    uint64_t tail = head;
    return atomic_compare_exchange_strong(&ring->tail, &tail, head | LULL_POSITION_FLAG) ||
           tail == (head | LULL_POSITION_FLAG);
}

/*
 * Frees the batch of packets from `start` to `end`. `finished` is a zeroed array in the receiver's
 * private memory, with one entry for each slot. A batch that finishes before an earlier one records
 * its end there, and whoever frees the earlier batch then frees this one too. Each of the two
 * threads stores and then loads with seq_cst, so at least one of them sees the other's store.
 */
static inline void lull_ring_free(struct lull_ring *ring, struct lull_ring_shape shape,
                                  _Atomic uint64_t *finished, uint64_t start, uint64_t end)
{
    LULL_TSAN_RELEASE(&ring->slots->size);
    uint64_t freed = end;
    if (LULL_LIKELY(atomic_load(&ring->freed) == start)) {
        atomic_store(&ring->freed, end);
    } else {
        atomic_store(&finished[lull_position_slots(start) & (shape.slots - 1)],
                     end | LULL_POSITION_FLAG);
        freed = atomic_load(&ring->freed);
    }
    for (;;) {
        _Atomic uint64_t *entry = &finished[lull_position_slots(freed) & (shape.slots - 1)];
        uint64_t next = atomic_load(entry);
        /* If this thread was preempted, the entry may belong to a later lap. */
        if (LULL_LIKELY(next == 0) ||
            lull_position_slots(next) - lull_position_slots(freed) > shape.slots ||
            !atomic_compare_exchange_strong(entry, &next, 0)) {
            return;
        }
        freed = next & ~LULL_POSITION_FLAG;
        atomic_store(&ring->freed, freed);
    }
}

#endif
