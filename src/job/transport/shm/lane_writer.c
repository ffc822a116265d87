/* Choosing the pairs that get a lane, offering it, and giving it up. */
#include "job/transport/shm/lane_writer.h"

#include "job/transport/transport.h"
#include "sys/nanoseconds.h"

/*
 * A pair is busy if the sampled sends between them are this far apart on average, or less. That is
 * about 2 us for each message. At lower rates the receiver soon sleeps, and closing the lane would
 * cost more than it had saved.
 */
#define BUSY_SAMPLE_GAP_NS (64 * LULL_US)

enum {
    SAMPLES_PER_DECISION = 16,
    MIN_HITS = SAMPLES_PER_DECISION / LULL_LANES,
    /* A stream is fit for a lane if it has this many messages of one kind for each other one. */
    HITS_PER_MISS = 7,
    /* A writer gives its lane up once its misses have exceeded the lines that it filled by this. */
    MAX_MISSES = 64,
    /* A writer changes to another kind of message once it has seen this many in a row. */
    MIN_RUN = 4,
    /* How far ahead of its position a writer fetches lines. */
    PREFETCH_LINES = 6
};

LULL_THREAD_LOCAL struct lull_lane_samples lull_lane_samples;

static bool deserves_line(struct lull_lane_writer *writer, unsigned handler, size_t size)
{
    if (handler == writer->handler && size == writer->size) {
        return true;
    }
    uint32_t kind = lull_lane_kind(handler, size);
    writer->other_count = kind == writer->other_kind ? writer->other_count + 1 : 1;
    writer->other_kind = kind;
    return size <= LULL_LANE_MAX_SIZE && writer->other_count >= MIN_RUN;
}

static bool start_line(struct lull_lane_writer *writer, unsigned handler, size_t size)
{
    uint32_t number = lull_lane_number(writer->position) + 1;
    if (writer->end - number <= PREFETCH_LINES) {
        /* Pairs with the reader's store, so that its copies come before the next writes here. */
        uint64_t taken = atomic_load_explicit(&writer->lane->taken, memory_order_acquire);
        writer->end = lull_lane_number(taken) + LULL_LANE_LINES;
    }
    if (number == writer->end) {
        return false;
    }
    writer->position = (uint64_t)number << 32 | lull_lane_kind(handler, size);
    writer->line = lull_lane_line(writer->lane, number);
    writer->size = size;
    writer->handler = handler;
    writer->stride = lull_lane_stride(size);
    /* The reader polls the next line, and may have taken back the later ones since their fetch. */
    for (uint32_t ahead = 2; ahead <= PREFETCH_LINES; ahead++) {
        lull_prefetch_to_write(lull_lane_line(writer->lane, number + ahead));
    }
    return true;
}

bool lull_lane_push(const struct lull_rings *rings, struct lull_lane_writer *writer,
                    unsigned handler, const void *data, size_t size)
{
    if (!lull_lane_try_append(writer, handler, data, size)) {
        bool is_deserved = deserves_line(writer, handler, size);
        bool has_room = is_deserved && start_line(writer, handler, size);
        writer->misses = is_deserved ? writer->misses - (writer->misses != 0) : writer->misses + 1;
        bool is_useless = writer->misses > MAX_MISSES;
        if (has_room) {
            lull_lane_try_append(writer, handler, data, size);
        }
        LULL_TSAN_RELEASE(writer);
        if (is_useless) {
            enum lull_lane_state state = LULL_LANE_OPEN;
            atomic_compare_exchange_strong(&writer->lane->state, &state, LULL_LANE_ABANDONED);
            lull_lane_give_up(rings, writer);
        }
        if (!has_room) {
            return false;
        }
    }
    return lull_lane_is_open(writer) || lull_lane_give_up(rings, writer);
}

static uintptr_t key_of(const struct lull_rings *rings, const struct lull_lane_writer *writer)
{
    return lull_lane_thread() | (uintptr_t)(writer - rings->writers);
}

/* Keeps the thread's sends from using the lane. */
static void unlist(const struct lull_rings *rings, const struct lull_lane_writer *writer)
{
    uintptr_t key = key_of(rings, writer);
    int rank = LULL_GET(&writer->rank);
    atomic_compare_exchange_strong(&rings->by_rank[rank].lane, &key, 0);
}

static void disown(const struct lull_rings *rings, struct lull_lane_writer *writer)
{
    unlist(rings, writer);
    /* Pairs with the next owner's claim, so that it sees the writer's fields. */
    atomic_store_explicit(&writer->owner, 0, memory_order_release);
}

bool lull_lane_give_up(const struct lull_rings *rings, struct lull_lane_writer *writer)
{
    struct lull_lane *lane = writer->lane;
    enum lull_lane_state state = LULL_LANE_CLOSING;
    /* Pairs with the reader's change to FREE: it sees the message, or this sees its `taken`. */
    bool is_delivered = atomic_compare_exchange_strong(&lane->state, &state, LULL_LANE_ABANDONED) ||
                        LULL_GET(&lane->taken) == writer->position;
    disown(rings, writer);
    return is_delivered;
}

static bool is_busy_with(int rank, uint32_t kind)
{
    struct lull_lane_samples *samples = &lull_lane_samples;
    if (samples->count++ == 0) {
        *samples =
            (struct lull_lane_samples){.start = lull_now(), .rank = rank, .kind = kind, .count = 1};
    }
    bool is_hit = rank == samples->rank && kind == samples->kind;
    samples->hits += is_hit;
    samples->misses += rank == samples->rank && !is_hit;
    if (samples->count < SAMPLES_PER_DECISION ||
        (!is_hit && samples->count < 2 * SAMPLES_PER_DECISION)) {
        return false;
    }
    samples->count = 0;
    return is_hit && kind != LULL_LANE_NO_KIND &&
           samples->misses <= samples->hits / HITS_PER_MISS && samples->hits >= MIN_HITS &&
           lull_now() - samples->start <= samples->hits * BUSY_SAMPLE_GAP_NS;
}

static void offer(lull_job *job, struct lull_lane_writer *writer, int rank)
{
    struct lull_lane *lane = writer->lane;
    LULL_TSAN_ACQUIRE(writer);
    unlist(&job->rings, writer);
    LULL_SET(&writer->rank, rank);
    /* The last line may end in a message that its reader never took, so a new one is started. */
    uint32_t number = lull_lane_number(writer->position) + 1;
    writer->position = (uint64_t)number << 32;
    writer->end = number + LULL_LANE_LINES;
    writer->misses = 0;
    writer->stride = LULL_LINE_BYTES; /* so that no message fits in this line */
    LULL_SET(&lull_lane_line(lane, number)->position, writer->position);
    LULL_SET(&lane->taken, writer->position);
    LULL_SET(&lane->state, LULL_LANE_OFFERED);
    LULL_TSAN_RELEASE(writer);
    /* It is ordered, so that its handler runs under the lock of the reader's source. */
    uint8_t index = (uint8_t)(writer - job->rings.writers);
    struct lull_packet packet = {
        .header = {sizeof index, job->rank, LULL_HANDLER_LANE, LULL_ORDERED},
        .cursor = {.bytes = (const char *)&index, .length = sizeof index}};
    if (!job->local->ops->push(job->local, rank, &packet)) {
        LULL_SET(&lane->state, LULL_LANE_FREE);
    }
}

/* Offers a free lane that the thread owns, or that it can claim. */
static void offer_any(lull_job *job, int rank)
{
    for (struct lull_lane_writer *writer = job->rings.writers;
         writer != job->rings.writers + LULL_LANES; writer++) {
        uintptr_t owner = 0;
        if (atomic_load(&writer->lane->state) != LULL_LANE_FREE) {
            continue;
        }
        /* The second load of the state pairs with the last reader's change to FREE. */
        if ((atomic_compare_exchange_strong(&writer->owner, &owner, lull_lane_thread()) ||
             owner == lull_lane_thread()) &&
            atomic_load(&writer->lane->state) == LULL_LANE_FREE) {
            offer(job, writer, rank);
            return;
        }
    }
}

void lull_lanes_sample(lull_job *job, int rank, uint32_t kind)
{
    const struct lull_rings *rings = &job->rings;
    if (rings->writers == NULL) {
        return;
    }
    bool is_busy = is_busy_with(rank, kind);
    for (struct lull_lane_writer *writer = rings->writers; writer != rings->writers + LULL_LANES;
         writer++) {
        uintptr_t owner = LULL_GET(&writer->owner);
        enum lull_lane_state state = owner != 0 ? LULL_GET(&writer->lane->state) : LULL_LANE_FREE;
        bool leads_to_rank = state != LULL_LANE_FREE && LULL_GET(&writer->rank) == rank;
        if (owner == lull_lane_thread() && state == LULL_LANE_FREE) {
            disown(rings, writer);
        } else if (owner == lull_lane_thread() && state == LULL_LANE_OPEN && leads_to_rank &&
                   LULL_GET(&rings->by_rank[rank].lane) != key_of(rings, writer)) {
            LULL_SET(&rings->by_rank[rank].lane, key_of(rings, writer));
        }
        /* A rank has one lane to each other rank. Its other threads go on using the ring. */
        is_busy &= !leads_to_rank;
    }
    if (is_busy) {
        offer_any(job, rank);
    }
}
