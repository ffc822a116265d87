/*
 * The shared-memory transport, between the ranks of one node. Each rank has one incoming ring,
 * whose protocol is in ring.h, a few lanes (see lane.h), and one source that polls them.
 */
#include "job/transport/receive.h"
#include "job/transport/shm/copy.h"
#include "job/transport/shm/lane_reader.h"
#include "job/transport/shm/lane_writer.h"
#include "job/transport/shm/overtake.h"
#include "job/transport/transport.h"
#include "sys/error.h"
#include "sys/memory.h"
#include "sys/nanoseconds.h"

enum {
    QUEUE_BYTES_PER_SLOT = 1024,
    MIN_SLOTS = 4,
    /* A fragment is small enough to be still in a cache when the receiver copies it out. */
    MAX_FRAGMENT_BYTES = 128 * 1024,
    /* A batch is freed as a whole, so it is kept short enough that senders have room meanwhile. */
    MAX_BATCH_PACKETS = 64,
    MAX_BATCH_BYTES = 64 * 1024,
    /*
     * The receiver tries to rewind the ring each time that this many bytes have passed. For large
     * packets it waits longer, until their lines have left its own cache, because a sender is slow
     * to take lines from there.
     */
    REWIND_BYTES = 256 * 1024,
    LARGE_REWIND_BYTES = 2 * 1024 * 1024,
    LARGE_PACKET_BYTES = 2048,
    /*
     * A thread checks for a stalled sender and for idle lanes once in this many polls. The number
     * is a prime, so that a thread that polls several jobs checks each of them in turn.
     */
    POLLS_PER_SLOW_CHECK = 4093
};

extern const struct lull_transport_ops lull_shm_transport;

static LULL_THREAD_LOCAL unsigned polls_since_slow_check;

struct shm {
    /* These are constant. */
    LULL_OWN_LINE struct lull_transport transport;
    struct lull_ring_shape shape;
    struct lull_ring *own_ring;
    lull_job *job;
    _Atomic uint64_t *finished;  /* see lull_ring_free() */
    struct lull_copier *copiers; /* by member */
    struct lull_lane *lanes;     /* LULL_LANES for each member */
    /* These are written under the source's lock. The atomic ones are also read without it. */
    LULL_OWN_LINE _Atomic uint64_t head;
    atomic_int last_sender;
    /* A lane is open, or the head's slot is reserved and may stay unpublished for long. */
    atomic_bool has_extra_work;
    atomic_bool is_stalled;
    uint64_t armed_at; /* when the source was armed; the next poll resets it to 0 */
    struct lull_reassembly *reassemblies;
    struct lull_lane_readers readers;
    struct lull_overtaking overtaking;
    struct lull_lane_writer writers[LULL_LANES];
};

LULL_ASSERT_APART(struct shm, finished, head);

static struct lull_ring_shape shape_for(size_t queue_size)
{
    uint32_t slots = (uint32_t)(queue_size / QUEUE_BYTES_PER_SLOT);
    return (struct lull_ring_shape){slots > MIN_SLOTS ? slots : MIN_SLOTS, (uint32_t)queue_size};
}

static size_t shared_bytes(int members, size_t queue_size)
{
    return (size_t)members *
           (LULL_LANES * sizeof(struct lull_lane) + lull_ring_size(shape_for(queue_size)));
}

static int member_of(const struct shm *shm, int rank)
{
    return shm->job->directory.locations[rank].member;
}

static bool push(struct lull_transport *transport, int rank, struct lull_packet *packet)
{
    const struct shm *shm = (struct shm *)transport;
    struct lull_ring_shape shape = shm->shape;
    struct lull_ring *ring = shm->job->rings.by_rank[rank].ring;
    uint32_t size = packet->header.size;
    struct lull_lane_writer *writer = lull_lane_find(&shm->job->rings, rank);
    if (writer != NULL && packet->header.flags == 0 && size <= LULL_SLOT_BYTES &&
        size == packet->cursor.length &&
        lull_lane_push(&shm->job->rings, writer, packet->header.handler, packet->cursor.bytes,
                       size)) {
        lull_cursor_skip(&packet->cursor, size);
        return true;
    }
    bool is_indirect = size > LULL_SLOT_BYTES || (packet->header.flags & LULL_PACKET_FRAGMENT) != 0;
    uint32_t span = is_indirect ? (uint32_t)lull_round_to_lines(size) : 0;
    uint64_t start = 0;
    uint64_t end = 0;
    if (!lull_ring_reserve(ring, shape, span, &start, &end)) {
        return false;
    }
    /* The receiver polls the slot's line, so the slot is written after the data, all at once. */
    struct lull_slot *slot = lull_ring_acquire_slot(ring, shape, lull_position_slots(start));
    uint32_t offset = ((uint32_t)end - span) & (shape.bytes - 1);
    char *to = is_indirect ? lull_ring_bytes(ring, shape) + offset : slot->bytes;
    if (size < LULL_MIN_BYPASS_BYTES) {
        lull_cursor_copy(&packet->cursor, to, size);
    } else {
        lull_copier_copy(&shm->copiers[member_of(shm, rank)], &packet->cursor, to, size);
    }
    lull_slot_set_header(slot, packet->header);
    if (is_indirect) {
        slot->flags |= LULL_SLOT_INDIRECT;
        slot->indirect.offset = offset;
        slot->indirect.end = (uint32_t)end;
    }
    if ((packet->header.flags & LULL_PACKET_FRAGMENT) != 0) {
        slot->indirect.fragment = packet->fragment;
    }
    lull_ring_publish(ring, shape, lull_position_slots(start));
    if ((start & LULL_POSITION_FLAG) != 0) {
        lull_doorbell_wake(&shm->job->node, member_of(shm, rank));
    }
    return true;
}

static bool has_room(struct lull_transport *transport, int rank, size_t size)
{
    const struct shm *shm = (struct shm *)transport;
    struct lull_ring *ring = shm->job->rings.by_rank[rank].ring;
    uint64_t freed = atomic_load(&ring->freed);
    uint64_t tail = atomic_load(&ring->tail) & ~LULL_POSITION_FLAG;
    uint64_t end = tail;
    while (size > 0 && lull_ring_fits(shm->shape, end, freed)) {
        size_t fragment = size < transport->fragment_size ? size : transport->fragment_size;
        end = lull_ring_after(shm->shape, end, (uint32_t)lull_round_to_lines(fragment));
        size -= fragment;
    }
    return tail == freed || lull_ring_fits(shm->shape, end, freed);
}

static void request_room(struct lull_transport *transport, int rank)
{
    const struct shm *shm = (struct shm *)transport;
    lull_doorbell_subscribe(&shm->job->node, &shm->job->rings.by_rank[rank].ring->room_subscribers);
}

/* No message's latency depends on this call, so the rank also publishes its own CPU here. */
static int cpu_of(struct lull_transport *transport, int rank)
{
    const struct shm *shm = (struct shm *)transport;
    lull_node_publish_cpu(&shm->job->node);
    return rank != shm->job->rank ? lull_node_cpu_of(&shm->job->node, member_of(shm, rank)) : -1;
}

static int cpu_of_last_sender(void *arg)
{
    struct shm *shm = arg;
    return cpu_of(&shm->transport, LULL_GET(&shm->last_sender));
}

static bool ring_has_input(const struct shm *shm)
{
    return lull_ring_peek(shm->own_ring, shm->shape, lull_position_slots(LULL_GET(&shm->head))) !=
           NULL;
}

static bool ring_has_reservation(const struct shm *shm)
{
    return lull_position_slots(LULL_GET(&shm->own_ring->tail)) !=
           lull_position_slots(LULL_GET(&shm->head));
}

static inline bool slow_check_is_due(void)
{
    if (LULL_LIKELY(++polls_since_slow_check != POLLS_PER_SLOW_CHECK)) {
        return false;
    }
    polls_since_slow_check = 0;
    return true;
}

/* Whether attend() has something to do. */
static LULL_OUT_OF_LINE bool needs_attention(const struct shm *shm)
{
    return ring_has_reservation(shm) || lull_lanes_review_is_due(&shm->readers);
}

static bool has_input(void *arg)
{
    struct shm *shm = arg;
    if (ring_has_input(shm) ||
        (LULL_UNLIKELY(LULL_GET(&shm->has_extra_work)) &&
         (lull_lanes_have_input(&shm->readers) || LULL_GET(&shm->is_stalled)))) {
        return true;
    }
    return slow_check_is_due() && needs_attention(shm);
}

static bool may_have_input(struct lull_transport *transport)
{
    struct shm *shm = (struct shm *)transport;
    lull_node_publish_cpu(&shm->job->node);
    return has_input(shm);
}

static bool is_idle(struct lull_transport *transport, uint32_t *handled)
{
    struct shm *shm = (struct shm *)transport;
    uint64_t freed = atomic_load(&shm->own_ring->freed);
    bool lanes_are_idle = lull_lanes_are_idle(&shm->readers, handled);
    *handled += lull_position_slots(freed);
    return lanes_are_idle && (atomic_load(&shm->own_ring->tail) & ~LULL_POSITION_FLAG) == freed;
}

static void record_extra_work(struct shm *shm, bool is_stalled)
{
    LULL_SET(&shm->is_stalled, is_stalled);
    LULL_SET(&shm->has_extra_work, is_stalled || LULL_GET(&shm->readers.count) != 0);
}

static int arm(void *arg)
{
    struct shm *shm = arg;
    shm->armed_at = lull_now();
    bool lanes_are_closed = lull_lanes_close_all(&shm->readers, shm->job);
    bool is_armed = lull_ring_arm(shm->own_ring, LULL_GET(&shm->head));
    record_extra_work(shm, !is_armed && !ring_has_input(shm));
    return lanes_are_closed && is_armed ? 0 : -EAGAIN;
}

/*
 * Takes the packets up to `end` for the calling thread. Another thread may then poll for the next
 * ones, unless these include an ordered message, whose handler must run under the lock.
 */
static void take_packets(struct shm *shm, lull_source *source, uint64_t end, int sender,
                         unsigned flags)
{
    LULL_SET(&shm->head, end);
    LULL_SET(&shm->last_sender, sender);
    if ((flags & LULL_ORDERED) == 0) {
        lull_source_unlock(source);
    }
}

static void free_packets(struct shm *shm, uint64_t start, uint64_t end)
{
    lull_ring_free(shm->own_ring, shm->shape, shm->finished, start, end);
    lull_doorbell_notify(&shm->job->node, &shm->own_ring->room_subscribers);
}

static LULL_OUT_OF_LINE int receive_fragment(struct shm *shm, lull_source *source,
                                             const struct lull_slot *slot, uint64_t start)
{
    struct lull_reassembly *complete = NULL;
    const struct lull_packet_header header = lull_slot_header(slot);
    int result = lull_reassembly_add(&shm->reassemblies, &header, &slot->indirect.fragment,
                                     lull_slot_data(shm->own_ring, shm->shape, slot), &complete);
    if (result < 0) {
        return result;
    }
    uint64_t end = lull_position(lull_position_slots(start) + 1, slot->indirect.end);
    take_packets(shm, source, end, slot->sender, slot->flags);
    if (complete != NULL) {
        lull_deliver(shm->job, &complete->header, complete->data, complete->received);
        free(complete);
    }
    free_packets(shm, start, end);
    return 1;
}

static LULL_OUT_OF_LINE void measure_wake(struct shm *shm)
{
    const struct lull_node *node = &shm->job->node;
    lull_wake_measure(&node->members[node->self].last_wake, shm->armed_at, lull_now());
    shm->armed_at = 0;
}

/*
 * A thread that has sent since its last poll is likely to reply to the next message. Half of the
 * reply's latency is spent taking the slot's line from the rank that polls it, and a prefetch
 * overlaps that with the handler.
 */
static void prefetch_reply_slot(void)
{
    if (lull_next_line_hint != NULL) {
        lull_prefetch_to_write(lull_next_line_hint);
        lull_next_line_hint = NULL;
    }
}

/* `start` and `end` are the byte counts of a batch of `packets` that has just been received. */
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
     * After a rewind, senders can use only the bytes before the batch until it is freed. So the
     * batch must be short compared with those, and must not have wrapped, which would leave none.
     */
    uint32_t offset = start & (shape.bytes - 1);
    return end - start <= offset / 4 && end - start < shape.bytes - offset;
}

/* Handles a batch of complete messages, or a single fragment. */
static int receive_from_ring(struct shm *shm, lull_source *source)
{
    struct lull_ring *ring = shm->own_ring;
    struct lull_ring_shape shape = shm->shape;
    uint64_t start = LULL_GET(&shm->head);
    uint32_t first = lull_position_slots(start);
    uint32_t next = first;
    uint32_t bytes = (uint32_t)start;
    unsigned flags = 0;
    const struct lull_slot *slot = NULL;
    while (next - first < MAX_BATCH_PACKETS && (slot = lull_ring_peek(ring, shape, next)) != NULL) {
        if (LULL_UNLIKELY((slot->flags & LULL_SLOT_INDIRECT) != 0)) {
            if ((slot->flags & LULL_PACKET_FRAGMENT) != 0 ||
                bytes - (uint32_t)start >= MAX_BATCH_BYTES) {
                break;
            }
            bytes = slot->indirect.end;
            __builtin_prefetch(lull_slot_data(shm->own_ring, shm->shape, slot));
        }
        flags |= slot->flags;
        next++;
    }
    if (LULL_UNLIKELY(next == first)) {
        return slot != NULL ? receive_fragment(shm, source, slot, start) : 0;
    }
    uint64_t end = lull_position(next, bytes);
    if (should_rewind(shape, (uint32_t)start, bytes, next - first)) {
        end = lull_ring_rewind(ring, shape, end);
    }
    take_packets(shm, source, end, lull_ring_slot(ring, shape, first)->sender, flags);
    for (uint32_t count = first; count != next; count++) {
        slot = lull_ring_slot(ring, shape, count);
        const struct lull_packet_header header = lull_slot_header(slot);
        lull_deliver(shm->job, &header, lull_slot_data(shm->own_ring, shm->shape, slot),
                     slot->size);
    }
    /* To find the end of its batch, the next poll reads one slot ahead before running a handler. */
    __builtin_prefetch(lull_ring_slot(ring, shape, next + 1));
    free_packets(shm, start, end);
    return (int)(next - first);
}

/* For a poll that has found no packet at the head of the ring. */
static LULL_OUT_OF_LINE int attend(struct shm *shm)
{
    if (lull_lanes_review_is_due(&shm->readers)) {
        lull_lanes_review(&shm->readers, shm->job);
    }
    bool is_stalled = ring_has_reservation(shm);
    record_extra_work(shm, is_stalled);
    return is_stalled ? lull_overtake(&shm->overtaking, shm->job, shm->shape,
                                      lull_position_slots(LULL_GET(&shm->head)), &shm->reassemblies)
                      : 0;
}

static LULL_OUT_OF_LINE int receive_with_lanes(struct shm *shm, lull_source *source)
{
    struct lull_lane_batch batch;
    unsigned messages = lull_lanes_take(&shm->readers, &batch);
    int result = 0;
    if (ring_has_input(shm)) {
        record_extra_work(shm, false);
        result = receive_from_ring(shm, source);
    } else {
        if (messages == 0 || LULL_UNLIKELY(LULL_GET(&shm->is_stalled) || slow_check_is_due())) {
            result = attend(shm);
        }
        if (messages != 0) {
            LULL_SET(&shm->last_sender, batch.runs[0].sender);
            lull_source_unlock(source);
        }
    }
    if (messages != 0) {
        lull_lanes_deliver(&shm->readers, shm->job, &batch, messages);
    }
    return result < 0 ? result : result + (int)messages;
}

static int receive(lull_source *source, void *arg)
{
    struct shm *shm = arg;
    prefetch_reply_slot();
    if (LULL_UNLIKELY(shm->armed_at != 0)) {
        measure_wake(shm);
    }
    return !LULL_GET(&shm->has_extra_work) && LULL_LIKELY(ring_has_input(shm))
               ? receive_from_ring(shm, source)
               : receive_with_lanes(shm, source);
}

static void handle_offer(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    struct shm *shm = arg;
    size_t index =
        (size_t)member_of(shm, message->rank) * LULL_LANES + *(const uint8_t *)message->data;
    /* Once a writer sees its lane open, every poll must check it. */
    LULL_SET(&shm->has_extra_work, true);
    lull_lanes_accept(&shm->readers, &shm->lanes[index], message->rank);
    record_extra_work(shm, false);
}

static void handle_nothing(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)message;
    (void)arg;
}

static void destroy(struct lull_transport *transport)
{
    struct shm *shm = (struct shm *)transport;
    lull_reassembly_free_all(shm->reassemblies);
    free(shm->finished);
    free(shm->copiers);
    free(shm->job->rings.by_rank);
    free(shm);
}

static int open_shm(lull_job *job, struct lull_peer_info *info, void *memory,
                    struct lull_transport **out)
{
    size_t queue_size = info->header.queue_size;
    struct shm *shm = lull_allocate_lines(sizeof *shm);
    if (shm == NULL) {
        return lull_fail_memory();
    }
    shm->transport = (struct lull_transport){
        .ops = &lull_shm_transport,
        .max_packet_size = queue_size / 2,
        .fragment_size = (size_t)lull_min(queue_size / 4, MAX_FRAGMENT_BYTES),
    };
    *out = &shm->transport;
    shm->shape = shape_for(queue_size);
    job->rings =
        (struct lull_rings){.by_rank = calloc((size_t)job->size, sizeof(struct lull_ring_entry)),
                            .slots = shm->shape.slots,
                            .ranks = (unsigned)job->size};
    shm->job = job;
    atomic_init(&shm->last_sender, job->rank);
    shm->finished = calloc(shm->shape.slots, sizeof *shm->finished);
    shm->copiers = lull_allocate_lines((size_t)job->node.count * sizeof *shm->copiers);
    if (shm->finished == NULL || shm->copiers == NULL || job->rings.by_rank == NULL) {
        return lull_fail_memory();
    }
    shm->lanes = memory;
    char *rings = (char *)(shm->lanes + (size_t)job->node.count * LULL_LANES);
    for (int member = 0; member < job->node.count; member++) {
        job->rings.by_rank[job->node.ranks[member]].ring =
            (void *)(rings + (size_t)member * lull_ring_size(shm->shape));
    }
    shm->own_ring = job->rings.by_rank[job->rank].ring;
    for (int index = 0; index < LULL_LANES; index++) {
        shm->writers[index].lane = &shm->lanes[job->node.self * LULL_LANES + index];
    }
    if (lull_node_fence_register()) {
        job->rings.writers = shm->writers;
    } else {
        shm->readers.refuses_until = LULL_FOREVER;
    }
    lull_job_set_handler(job, LULL_HANDLER_NOTHING, handle_nothing, NULL);
    lull_job_set_handler(job, LULL_HANDLER_LANE, handle_offer, shm);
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

const struct lull_transport_ops lull_shm_transport = {
    .name = "shm",
    .open = open_shm,
    .destroy = destroy,
    .push = push,
    .has_room = has_room,
    .request_room = request_room,
    .cpu_of = cpu_of,
    .may_have_input = may_have_input,
    .shared_bytes = shared_bytes,
    .is_idle = is_idle,
};
