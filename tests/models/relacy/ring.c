/*
 * Checks src/job/transport/shm/ring.h alone, in states that queue.c cannot reach with a few
 * messages: the ring has two slots, its counts wrap, and the receiver rewinds it at random.
 */
#include "job/transport/shm/ring.h"
#include "check.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    SENDERS = 2,
    MESSAGES = 3,
    ALL_MESSAGES = SENDERS * MESSAGES
};

static const struct lull_ring_shape shape = {.slots = 2, .bytes = 4 * LULL_LINE_BYTES};
static struct lull_ring *ring;
static _Atomic uint64_t *finished;

static struct {
    pthread_mutex_t lock;
    uint64_t head;
    int taken[SENDERS];
} * receiver;

static void begin(void)
{
    ring = calloc(1, lull_ring_size(shape));
    finished = calloc(shape.slots, sizeof *finished);
    receiver = calloc(1, sizeof *receiver);
    uint32_t count = 0 - machine_random(ALL_MESSAGES);
    receiver->head = lull_position(count, 0 - machine_random(ALL_MESSAGES) * LULL_LINE_BYTES);
    atomic_init(&ring->tail, receiver->head);
    atomic_init(&ring->freed, receiver->head);
    atomic_init(&ring->freed_cached, receiver->head);
    for (uint32_t old = count - shape.slots; old != count; old++) {
        atomic_init(&lull_ring_slot(ring, shape, old)->sequence, old + 1);
    }
}

static void end(void)
{
    MACHINE_ASSERT(atomic_load(&ring->freed) == receiver->head);
    MACHINE_ASSERT(atomic_load(&ring->tail) == receiver->head);
    free(ring);
    free((void *)finished);
    free(receiver);
}

static void send_one(int sender, uint16_t number)
{
    uint32_t span = machine_random(3) * LULL_LINE_BYTES;
    uint32_t count = 0;
    uint64_t end = 0;
    if (span != 0 || !lull_ring_try_reserve_slot(ring, shape, &count)) {
        uint64_t start = 0;
        while (!lull_ring_reserve(ring, shape, span, &start, &end)) {
            machine_yield();
        }
        count = lull_position_slots(start);
    }
    struct lull_slot *slot = lull_ring_acquire_slot(ring, shape, count);
    slot->size = span;
    slot->sender = sender;
    slot->handler = number;
    slot->indirect.end = (uint32_t)end;
    slot->indirect.offset = ((uint32_t)end - span) & (shape.bytes - 1);
    for (uint32_t line = 0; line < span; line += LULL_LINE_BYTES) {
        lull_ring_bytes(ring, shape)[slot->indirect.offset + line] = (char)count;
    }
    lull_ring_publish(ring, shape, count);
}

static void send_first(void)
{
    for (int number = 0; number < MESSAGES; number++) {
        send_one(0, (uint16_t)number);
    }
}

static void send_second(void)
{
    for (int number = 0; number < MESSAGES; number++) {
        send_one(1, (uint16_t)number);
    }
}

/* Called with the lock held, which it releases. */
static void receive_one(const struct lull_slot *slot)
{
    uint64_t start = receiver->head;
    uint32_t count = lull_position_slots(start);
    uint32_t span = slot->size;
    uint64_t end = lull_position(count + 1, span != 0 ? slot->indirect.end : (uint32_t)start);
    receiver->head = end = machine_random(3) == 0 ? lull_ring_rewind(ring, shape, end) : end;
    MACHINE_ASSERT(slot->handler == receiver->taken[slot->sender]++);
    pthread_mutex_unlock(&receiver->lock);
    machine_step();
    for (uint32_t line = 0; line < span; line += LULL_LINE_BYTES) {
        MACHINE_ASSERT(lull_ring_bytes(ring, shape)[slot->indirect.offset + line] == (char)count);
    }
    lull_ring_free(ring, shape, finished, start, end);
}

static void receive(void)
{
    pthread_mutex_lock(&receiver->lock);
    while (receiver->taken[0] + receiver->taken[1] < ALL_MESSAGES) {
        const struct lull_slot *slot =
            lull_ring_peek(ring, shape, lull_position_slots(receiver->head));
        if (slot != NULL) {
            receive_one(slot);
        } else {
            pthread_mutex_unlock(&receiver->lock);
            machine_yield();
        }
        pthread_mutex_lock(&receiver->lock);
    }
    pthread_mutex_unlock(&receiver->lock);
}

const struct check ring_checks[] = {{"ring/wrap and rewind",
                                     {begin, {send_first, send_second, receive, receive}, end},
                                     40000,
                                     {{"lull_ring_publish", "sequence", MACHINE_RACE},
                                      {"lull_ring_peek", "sequence", MACHINE_RACE},
                                      {"lull_ring_try_reserve_slot", "freed_cached", MACHINE_RACE},
                                      {"lull_ring_refresh_freed", "freed_cached", MACHINE_RACE},
                                      {"lull_ring_free", "freed", MACHINE_RACE}}},
                                    {0}};
