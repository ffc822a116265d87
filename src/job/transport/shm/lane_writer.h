/*
 * The sender's side of the lanes (see lane.h). A lane belongs to one thread, which alone may write
 * it, offer it to another rank, or give it up.
 */
#ifndef LULL_JOB_TRANSPORT_SHM_LANE_WRITER_H
#define LULL_JOB_TRANSPORT_SHM_LANE_WRITER_H

#include "job/job.h"
#include "job/transport/shm/lane.h"
#include "job/transport/shm/ring.h"
#include "job/transport/shm/small_copy.h"
#include "node/fence.h"

struct lull_lane_writer {
    /* Only the owner uses these. */
    LULL_OWN_LINE struct lull_lane *lane;
    struct lull_lane_line *line;
    uint64_t position; /* the last one that was published, in that line */
    /* The messages that this line takes. They have been checked, so a send that matches is valid.
     */
    size_t size;
    unsigned handler;
    unsigned stride;
    uint32_t other_kind; /* of the last message that was not of that kind, and how many in a row */
    unsigned other_count;
    unsigned misses; /* rises with each message that goes through the ring instead */
    uint32_t end;    /* the number of the first line that may still be unread */
    /* Other threads read these when they look for a lane. */
    LULL_OWN_LINE _Atomic uintptr_t owner; /* lull_lane_thread(), or 0 */
    atomic_int rank;                       /* to which it was last offered */
};

/* What a thread has sampled of its recent sends, to find a rank with which it is busy. */
struct lull_lane_samples {
    uint64_t start;
    int rank;
    uint32_t kind;
    unsigned count;
    unsigned hits;   /* the samples that were for that rank, and of that kind */
    unsigned misses; /* those for that rank that were of another kind */
};

_Static_assert(_Alignof(struct lull_lane_samples) >= LULL_LANES, "see lull_lane_thread()");

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_lane_samples lull_lane_samples;

/*
 * Identifies the calling thread, and has room for a lane's index in its low bits. A later thread
 * may get the same value, and then inherits the lanes.
 */
static inline uintptr_t lull_lane_thread(void)
{
    return (uintptr_t)&lull_lane_samples;
}

/*
 * Call it for one in about 30 of the messages of a stream to a rank of the node, with their kind
 * or, if no lane could carry it, LULL_LANE_NO_KIND. If the thread is busy with that rank, it offers
 * a lane, or starts to use one that has been accepted.
 */
void lull_lanes_sample(lull_job *job, int rank, uint32_t kind);

/* Returns the thread's lane to a rank of the job, or NULL if it has none. */
LULL_INLINE struct lull_lane_writer *lull_lane_find(const struct lull_rings *rings, int rank)
{
    uintptr_t index = LULL_GET(&rings->by_rank[rank].lane) ^ lull_lane_thread();
    return index < LULL_LANES ? &rings->writers[index] : NULL;
}

/*
 * Publishes a message in the current line, or returns false if it does not belong or fit there. If
 * the lane is afterwards not open, the caller must give it up.
 */
LULL_INLINE bool lull_lane_try_append(struct lull_lane_writer *writer, unsigned handler,
                                      const void *data, size_t size)
{
    /* ThreadSanitizer cannot see that a thread has exited before another inherits its lanes. */
    LULL_TSAN_ACQUIRE(writer);
    uint64_t position = writer->position + writer->stride;
    if (handler != writer->handler || size != writer->size ||
        lull_lane_used(position) > LULL_LANE_LINE_BYTES) {
        return false;
    }
    struct lull_lane_line *line = writer->line;
    lull_copy_small(line->bytes + lull_lane_used(writer->position), data, size);
    writer->position = position;
    lull_next_line_hint = line;
    LULL_TSAN_RELEASE(writer);
    /* Pairs with the reader's load, so that it sees the data. */
    atomic_store_explicit(&line->position, position, memory_order_release);
    return true;
}

LULL_INLINE bool lull_lane_is_open(const struct lull_lane_writer *writer)
{
    /* Pairs with the heavy fence of a reader that closes the lane. */
    lull_node_fence_light();
    return LULL_LIKELY(LULL_GET(&writer->lane->state) == LULL_LANE_OPEN);
}

/* Returns whether the reader gets the last message. If not, it must be sent in another way. */
bool lull_lane_give_up(const struct lull_rings *rings, struct lull_lane_writer *writer);

/*
 * Sends an unordered message. Returns false if the lane is full or has been closed, or if the
 * message is unlikely to share a line with others.
 */
bool lull_lane_push(const struct lull_rings *rings, struct lull_lane_writer *writer,
                    unsigned handler, const void *data, size_t size);

#endif
