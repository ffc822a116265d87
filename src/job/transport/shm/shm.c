#include "job/transport/shm/shm.h"

#include "job/messaging/receive.h"
#include "job/transport/shm/copy.h"
#include "job/transport/shm/ring.h"
#include "sys/error.h"
#include "sys/memory.h"

enum {
    QUEUE_BYTES_PER_SLOT = 1024,
    LEAST_SLOTS = 4,
    /* A part is copied in and out while it is still in a cache. */
    MOST_PART_BYTES = 128 * 1024,
    /* A run is freed as a whole, so it is kept short enough for the sender to go on meanwhile. */
    MOST_RUN_PACKETS = 64,
    MOST_RUN_BYTES = 64 * 1024,
    /*
     * The receiver tries to rewind the ring each time that so many bytes have passed. Large packets
     * go further, until their lines have left its own cache, from which they are slow to take back.
     */
    REWIND_BYTES = 256 * 1024,
    LARGE_REWIND_BYTES = 2 * 1024 * 1024,
    LARGE_PACKET_BYTES = 2048
};

LULL_THREAD_LOCAL const struct lull_slot *lull_likely_slot;

struct shm {
    /* Never written. */
    LULL_OWN_LINE struct lull_transport transport;
    struct lull_ring_shape shape;
    struct lull_ring *own;
    lull_job *job;
    _Atomic uint64_t *finished;
    struct lull_copier *copiers; /* by member */
    /* Written under the source's lock; the first two are read without it. */
    LULL_OWN_LINE _Atomic uint64_t head;
    atomic_int last_sender;
    uint64_t armed_at; /* 0 once a poll has followed */
    struct lull_reassembly *transfers;
};

LULL_ASSERT_APART(struct shm, finished, head);

static struct lull_ring_shape shape_for(size_t queue_size)
{
    uint32_t slots = (uint32_t)(queue_size / QUEUE_BYTES_PER_SLOT);
    return (struct lull_ring_shape){slots > LEAST_SLOTS ? slots : LEAST_SLOTS,
                                    (uint32_t)queue_size};
}

size_t lull_shm_bytes(int members, size_t queue_size)
{
    return (size_t)members * lull_ring_size(shape_for(queue_size));
}

static int member_of(const struct shm *shm, int rank)
{
    return shm->job->directory.locations[rank].member;
}

static bool push(struct lull_transport *transport, int rank, struct lull_packet *packet)
{
    const struct shm *shm = (struct shm *)transport;
    struct lull_ring_shape shape = shm->shape;
    struct lull_ring *ring = shm->job->rings.by_rank[rank];
    uint32_t size = packet->header.size;
    bool outside = size > LULL_SLOT_BYTES || (packet->header.flags & LULL_PACKET_FRAGMENT) != 0;
    uint32_t span = outside ? (uint32_t)lull_round_to_lines(size) : 0;
    uint64_t start = 0;
    uint64_t end = 0;
    if (!lull_ring_reserve(ring, shape, span, &start, &end)) {
        return false;
    }
    /* The receiver keeps reading the slot, so it is written last, and all at once. */
    struct lull_slot *slot = lull_ring_begin(ring, shape, lull_slots_in(start));
    uint32_t offset = ((uint32_t)end - span) & (shape.bytes - 1);
    char *to = outside ? lull_ring_bytes(ring, shape) + offset : slot->bytes;
    if (size < LULL_LEAST_BYPASS_BYTES) {
        lull_cursor_copy(&packet->cursor, to, size);
    } else {
        lull_copier_take(&shm->copiers[member_of(shm, rank)], &packet->cursor, to, size);
    }
    lull_slot_set_header(slot, packet->header);
    if (outside) {
        slot->flags |= LULL_SLOT_OUTSIDE;
        slot->outside.offset = offset;
        slot->outside.end = (uint32_t)end;
    }
    if ((packet->header.flags & LULL_PACKET_FRAGMENT) != 0) {
        slot->outside.fragment = packet->fragment;
    }
    lull_ring_publish(ring, shape, lull_slots_in(start));
    if ((start & LULL_RING_MARK) != 0) {
        lull_doorbell_wake(&shm->job->node, member_of(shm, rank));
    }
    return true;
}

static bool has_room(struct lull_transport *transport, int rank, size_t size)
{
    const struct shm *shm = (struct shm *)transport;
    struct lull_ring *ring = shm->job->rings.by_rank[rank];
    uint64_t freed = atomic_load(&ring->freed);
    uint64_t tail = atomic_load(&ring->tail) & ~LULL_RING_MARK;
    uint64_t end = tail;
    while (size > 0 && lull_ring_fits(shm->shape, end, freed)) {
        size_t part = size < transport->fragment_size ? size : transport->fragment_size;
        end = lull_ring_after(shm->shape, end, (uint32_t)lull_round_to_lines(part));
        size -= part;
    }
    return tail == freed || lull_ring_fits(shm->shape, end, freed);
}

static void request_room(struct lull_transport *transport, int rank)
{
    const struct shm *shm = (struct shm *)transport;
    lull_doorbell_subscribe(&shm->job->node, &shm->job->rings.by_rank[rank]->room_waiters);
}

/* A rank that wonders where another is says where it is itself, off the path of any message. */
static int cpu_of(struct lull_transport *transport, int rank)
{
    const struct shm *shm = (struct shm *)transport;
    lull_node_publish_cpu(&shm->job->node);
    return rank != shm->job->rank ? lull_node_cpu_of(&shm->job->node, member_of(shm, rank)) : -1;
}

static int cpu_of_last_sender(void *arg)
{
    struct shm *shm = arg;
    return cpu_of(&shm->transport, atomic_load_explicit(&shm->last_sender, memory_order_relaxed));
}

static bool has_input(void *arg)
{
    struct shm *shm = arg;
    return lull_ring_peek(shm->own, shm->shape,
                          lull_slots_in(atomic_load_explicit(&shm->head, memory_order_relaxed))) !=
           NULL;
}

static bool may_have_input(struct lull_transport *transport)
{
    struct shm *shm = (struct shm *)transport;
    lull_node_publish_cpu(&shm->job->node);
    return has_input(shm);
}

bool lull_shm_is_idle(const lull_job *job, uint32_t *arrivals)
{
    const struct shm *shm = (struct shm *)job->shm;
    uint64_t freed = atomic_load(&shm->own->freed);
    *arrivals = lull_slots_in(freed);
    return (atomic_load(&shm->own->tail) & ~LULL_RING_MARK) == freed;
}

static int arm(void *arg)
{
    struct shm *shm = arg;
    shm->armed_at = lull_now();
    return lull_ring_arm(shm->own, atomic_load_explicit(&shm->head, memory_order_relaxed))
               ? 0
               : -EAGAIN;
}

/* Takes the packets up to `end`. Ordered ones keep the lock, and so their order, while they run. */
static void take(struct shm *shm, lull_source *source, uint64_t end, int sender, unsigned flags)
{
    atomic_store_explicit(&shm->head, end, memory_order_relaxed);
    atomic_store_explicit(&shm->last_sender, sender, memory_order_relaxed);
    if ((flags & LULL_ORDERED) == 0) {
        lull_source_unlock(source);
    }
}

static void give_back(struct shm *shm, uint64_t start, uint64_t end)
{
    lull_ring_free(shm->own, shm->shape, shm->finished, start, end);
    lull_doorbell_notify(&shm->job->node, &shm->own->room_waiters);
}

static const char *data_of(const struct shm *shm, const struct lull_slot *slot)
{
    return LULL_UNLIKELY((slot->flags & LULL_SLOT_OUTSIDE) != 0)
               ? lull_ring_bytes(shm->own, shm->shape) + slot->outside.offset
               : slot->bytes;
}

static LULL_OUT_OF_LINE int receive_part(struct shm *shm, lull_source *source,
                                         const struct lull_slot *slot, uint64_t start)
{
    struct lull_reassembly *complete = NULL;
    const struct lull_packet_header header = lull_slot_header(slot);
    int result = lull_reassembly_add(&shm->transfers, &header, &slot->outside.fragment,
                                     data_of(shm, slot), &complete);
    if (result < 0) {
        return result;
    }
    uint64_t end = lull_position(lull_slots_in(start) + 1, slot->outside.end);
    take(shm, source, end, slot->sender, slot->flags);
    if (complete != NULL) {
        lull_deliver(shm->job, &complete->header, complete->data, complete->received);
        free(complete);
    }
    give_back(shm, start, end);
    return 1;
}

static LULL_OUT_OF_LINE void measure_wake(struct shm *shm)
{
    const struct lull_node *node = &shm->job->node;
    lull_wake_measure(&node->members[node->self].last_wake, shm->armed_at, lull_now());
    shm->armed_at = 0;
}

/*
 * A thread that has sent since its last message is likely to answer this one. Taking the line from
 * the rank that watches it is half of the answer's delay, and can overlap the handling.
 */
static void expect_answer(void)
{
    if (lull_likely_slot != NULL) {
        lull_prefetch_to_write(lull_likely_slot);
        lull_likely_slot = NULL;
    }
}

static bool should_rewind(struct lull_ring_shape shape, uint32_t start, uint32_t end,
                          uint32_t packets)
{
    if (LULL_LIKELY(end / REWIND_BYTES == start / REWIND_BYTES)) {
        return false;
    }
    bool is_large = end - start >= packets * LARGE_PACKET_BYTES;
    if (is_large && end / LARGE_REWIND_BYTES == start / LARGE_REWIND_BYTES) {
        return false;
    }
    /*
     * Senders have only the bytes before the run until it is freed, so it has to be a short one.
     * After one that has wrapped they would have none.
     */
    uint32_t offset = start & (shape.bytes - 1);
    return end - start <= offset / 4 && end - start < shape.bytes - offset;
}

/* Takes a run of whole messages, or one part. */
static int receive(lull_source *source, void *arg)
{
    struct shm *shm = arg;
    expect_answer();
    if (LULL_UNLIKELY(shm->armed_at != 0)) {
        measure_wake(shm);
    }
    struct lull_ring *ring = shm->own;
    struct lull_ring_shape shape = shm->shape;
    uint64_t start = atomic_load_explicit(&shm->head, memory_order_relaxed);
    uint32_t first = lull_slots_in(start);
    uint32_t next = first;
    uint32_t bytes = (uint32_t)start;
    unsigned flags = 0;
    const struct lull_slot *slot = NULL;
    while (next - first < MOST_RUN_PACKETS && (slot = lull_ring_peek(ring, shape, next)) != NULL) {
        if (LULL_UNLIKELY((slot->flags & LULL_SLOT_OUTSIDE) != 0)) {
            if ((slot->flags & LULL_PACKET_FRAGMENT) != 0 ||
                bytes - (uint32_t)start >= MOST_RUN_BYTES) {
                break;
            }
            bytes = slot->outside.end;
            __builtin_prefetch(data_of(shm, slot));
        }
        flags |= slot->flags;
        next++;
    }
    if (LULL_UNLIKELY(next == first)) {
        return slot != NULL ? receive_part(shm, source, slot, start) : 0;
    }
    uint64_t end = lull_position(next, bytes);
    if (should_rewind(shape, (uint32_t)start, bytes, next - first)) {
        end = lull_ring_rewind(ring, shape, end);
    }
    take(shm, source, end, lull_ring_slot(ring, shape, first)->sender, flags);
    for (uint32_t count = first; count != next; count++) {
        slot = lull_ring_slot(ring, shape, count);
        const struct lull_packet_header header = lull_slot_header(slot);
        lull_deliver(shm->job, &header, data_of(shm, slot), slot->size);
    }
    /* The next poll looks one slot past its packet, before it runs the handler. */
    __builtin_prefetch(lull_ring_slot(ring, shape, next + 1));
    give_back(shm, start, end);
    return (int)(next - first);
}

static void destroy(struct lull_transport *transport)
{
    struct shm *shm = (struct shm *)transport;
    lull_reassembly_free_all(shm->transfers);
    free(shm->finished);
    free(shm->copiers);
    free(shm->job->rings.by_rank);
    free(shm);
}

int lull_shm_open(lull_job *job, void *memory, size_t queue_size)
{
    struct shm *shm = lull_allocate_lines(sizeof *shm);
    if (shm == NULL) {
        return lull_fail_memory();
    }
    shm->transport = (struct lull_transport){
        .max_packet_size = queue_size / 2,
        .fragment_size = queue_size / 4 < MOST_PART_BYTES ? queue_size / 4 : MOST_PART_BYTES,
        .push = push,
        .has_room = has_room,
        .request_room = request_room,
        .cpu_of = cpu_of,
        .may_have_input = may_have_input,
        .destroy = destroy,
    };
    job->shm = &shm->transport;
    shm->shape = shape_for(queue_size);
    job->rings =
        (struct lull_rings){.by_rank = calloc((size_t)job->size, sizeof(struct lull_ring *)),
                            .shape = shm->shape,
                            .ranks = (unsigned)job->size};
    shm->job = job;
    atomic_init(&shm->last_sender, job->rank);
    shm->finished = calloc(shm->shape.slots, sizeof *shm->finished);
    shm->copiers = lull_allocate_lines((size_t)job->node.count * sizeof *shm->copiers);
    if (shm->finished == NULL || shm->copiers == NULL || job->rings.by_rank == NULL) {
        return lull_fail_memory();
    }
    for (int member = 0; member < job->node.count; member++) {
        job->rings.by_rank[job->node.ranks[member]] =
            (void *)((char *)memory + (size_t)member * lull_ring_size(shm->shape));
    }
    shm->own = job->rings.by_rank[job->rank];
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job queue",
                                         .arg = shm,
                                         .poll = receive,
                                         .pending = has_input,
                                         .arm = arm,
                                         .fd = job->node.doorbells[job->node.self],
                                         .flags = LULL_SOURCE_EDGE,
                                         .peer_cpu = cpu_of_last_sender};
    return lull_source_add(job->engine, &options, NULL);
}
