#include "trace/ring.h"

#include "sys/futex.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    RESERVED_FRACTION = 8,
    ALERTS_PER_LAP = 8,
    /* Producers read `head` for each event, so the consumer writes it seldom. */
    RELEASE_BATCH = 32
};

static struct {
    LULL_OWN_LINE struct lull_trace_slot *slots;
    uint64_t capacity; /* a power of two */
    LULL_OWN_LINE _Atomic uint64_t tail;
    _Atomic uint64_t dropped;
    LULL_OWN_LINE _Atomic uint64_t head;
    _Atomic uint32_t bell;
} ring;

int lull_trace_ring_create(size_t bytes)
{
    if (ring.slots != NULL) {
        munmap(ring.slots, ring.capacity * sizeof *ring.slots);
        ring.slots = NULL;
    }
    ring.capacity = ALERTS_PER_LAP;
    while (2 * ring.capacity * sizeof *ring.slots <= bytes) {
        ring.capacity *= 2;
    }
    void *memory = mmap(NULL, ring.capacity * sizeof *ring.slots, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        return -errno;
    }
    ring.slots = memory;
    atomic_store(&ring.tail, 0);
    atomic_store(&ring.head, 0);
    atomic_store(&ring.dropped, 0);
    return 0;
}

static struct lull_trace_slot *slot_at(uint64_t position)
{
    return &ring.slots[position & (ring.capacity - 1)];
}

struct lull_trace_slot *lull_trace_ring_claim(enum lull_event_type type)
{
    uint64_t room = ring.capacity;
    if (type < LULL_EVENT_RANK) {
        room -= ring.capacity / RESERVED_FRACTION;
    }
    uint64_t position = atomic_load_explicit(&ring.tail, memory_order_relaxed);
    do {
        /* Pairs with the consumer's store, so that its reads come before the slot's next use. */
        if (position >= atomic_load_explicit(&ring.head, memory_order_acquire) + room) {
            atomic_fetch_add_explicit(&ring.dropped, 1, memory_order_relaxed);
            return NULL;
        }
    } while (!atomic_compare_exchange_weak_explicit(&ring.tail, &position, position + 1,
                                                    memory_order_relaxed, memory_order_relaxed));
    struct lull_trace_slot *slot = slot_at(position);
    slot->position = position;
    slot->type = type;
    return slot;
}

void lull_trace_ring_publish(struct lull_trace_slot *slot)
{
    uint64_t number = slot->position + 1;
    /* Pairs with the consumer's load, which would otherwise see a slot half filled. */
    atomic_store_explicit(&slot->ready, number, memory_order_release);
    if ((number & (ring.capacity / ALERTS_PER_LAP - 1)) == 0) {
        lull_trace_ring_alert();
    }
}

_Atomic uint32_t *lull_trace_ring_bell(void)
{
    return &ring.bell;
}

void lull_trace_ring_alert(void)
{
    /* Pairs with the consumer's load before it looks: it sees the news, or does not sleep. */
    atomic_fetch_add_explicit(&ring.bell, 1, memory_order_release);
    lull_futex_wake(&ring.bell, 1, false);
}

void lull_trace_ring_drain(void (*take)(const struct lull_trace_slot *slot), bool last)
{
    uint64_t end = atomic_load_explicit(&ring.tail, memory_order_relaxed);
    uint64_t position = atomic_load_explicit(&ring.head, memory_order_relaxed);
    for (; position < end; position++) {
        const struct lull_trace_slot *slot = slot_at(position);
        if (atomic_load_explicit(&slot->ready, memory_order_acquire) == position + 1) {
            take(slot);
        } else if (last) {
            atomic_fetch_add_explicit(&ring.dropped, 1, memory_order_relaxed);
        } else {
            break;
        }
        if (!last && position % RELEASE_BATCH == 0) {
            atomic_store_explicit(&ring.head, position + 1, memory_order_release);
        }
    }
    /* A slot that was passed over still has its producer, and must not get a second one. */
    if (!last) {
        atomic_store_explicit(&ring.head, position, memory_order_release);
    }
}

uint64_t lull_trace_ring_dropped(void)
{
    return atomic_load_explicit(&ring.dropped, memory_order_relaxed);
}
