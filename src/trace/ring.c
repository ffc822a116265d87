/* The ring buffer of trace events. trace/ring.h argues why it is correct. */
#include "trace/ring.h"

#include "sys/futex.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    RESERVED_FRACTION = 8,
    WAKES_PER_LAP = 8,
    /* Producers read `head` for every event, so the consumer writes it only once per batch. */
    RELEASE_BATCH = 32
};

static struct {
    LULL_OWN_LINE struct lull_trace_slot *slots;
    uint64_t capacity; /* a power of two */
    LULL_OWN_LINE _Atomic uint64_t tail;
    _Atomic uint64_t dropped;
    LULL_OWN_LINE _Atomic uint64_t head;
    _Atomic uint32_t doorbell;
} ring;

int lull_trace_ring_create(size_t bytes)
{
    if (ring.slots != NULL) {
        munmap(ring.slots, ring.capacity * sizeof *ring.slots);
        ring.slots = NULL;
    }
    ring.capacity = WAKES_PER_LAP;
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

struct lull_trace_slot *lull_trace_ring_claim(enum lull_trace_event_type type)
{
    uint64_t limit = ring.capacity;
    if (type < LULL_TRACE_EVENT_RANK) {
        limit -= ring.capacity / RESERVED_FRACTION;
    }
    uint64_t position = LULL_GET(&ring.tail);
    do {
        /* Pairs with the consumer's store, so its reads of a slot come before the slot's reuse. */
        if (position >= atomic_load_explicit(&ring.head, memory_order_acquire) + limit) {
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
    /* Pairs with the consumer's load, which could otherwise see a half-filled slot. */
    atomic_store_explicit(&slot->ready, number, memory_order_release);
    if ((number & (ring.capacity / WAKES_PER_LAP - 1)) == 0) {
        lull_trace_ring_wake();
    }
}

_Atomic uint32_t *lull_trace_ring_doorbell(void)
{
    return &ring.doorbell;
}

void lull_trace_ring_wake(void)
{
    /* Pairs with the consumer's load: it either sees the caller's writes or does not sleep. */
    atomic_fetch_add_explicit(&ring.doorbell, 1, memory_order_release);
    lull_futex_wake(&ring.doorbell, 1, false);
}

void lull_trace_ring_drain(void (*consume)(const struct lull_trace_slot *slot), bool is_final)
{
    uint64_t end = LULL_GET(&ring.tail);
    uint64_t position = LULL_GET(&ring.head);
    for (; position < end; position++) {
        const struct lull_trace_slot *slot = slot_at(position);
        if (atomic_load_explicit(&slot->ready, memory_order_acquire) == position + 1) {
            consume(slot);
        } else if (is_final) {
            atomic_fetch_add_explicit(&ring.dropped, 1, memory_order_relaxed);
        } else {
            break;
        }
        if (!is_final && position % RELEASE_BATCH == 0) {
            atomic_store_explicit(&ring.head, position + 1, memory_order_release);
        }
    }
    /* A skipped slot still belongs to its producer, so it must not be released for reuse. */
    if (!is_final) {
        atomic_store_explicit(&ring.head, position, memory_order_release);
    }
}

uint64_t lull_trace_ring_dropped(void)
{
    return LULL_GET(&ring.dropped);
}
