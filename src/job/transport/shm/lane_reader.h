/*
 * The receiver's side of the lanes (see lane.h). Unless its comment says otherwise, a function here
 * runs under the lock of the transport's source.
 */
#ifndef LULL_JOB_TRANSPORT_SHM_LANE_READER_H
#define LULL_JOB_TRANSPORT_SHM_LANE_READER_H

#include "job/job.h"
#include "job/transport/shm/lane.h"

struct lull_lane_reader {
    _Atomic(struct lull_lane *) lane;
    _Atomic uint64_t position; /* a copy of the lane's `taken` */
    uint64_t reviewed;         /* the position at the last review */
    uint64_t free_at; /* when it may be freed; LULL_FOREVER until the heavy fence has been made */
    int sender;
};

struct lull_lane_readers {
    atomic_uint count; /* the first so many of `open` are in use */
    /* The messages that have been taken, and those whose handlers have returned. Both wrap. */
    atomic_uint taken;
    atomic_uint handled;
    struct lull_lane_reader open[LULL_LANES];
    uint64_t refuses_until;
    _Atomic uint64_t next_review;
};

enum {
    /* A lane's share of one batch. */
    LULL_BATCH_LINES_PER_LANE = 12
};

/* Messages that have been copied out of the lanes, so that they can be handled without the lock. */
struct lull_lane_batch {
    unsigned count;
    struct lull_lane_run {
        uint64_t position; /* of its line; the bytes in use are those of this run */
        int sender;
        uint64_t words[LULL_LANE_LINE_BYTES / 8];
    } runs[LULL_LANES * LULL_BATCH_LINES_PER_LANE];
};

/* Whether the lane has a message after `position`. The writer may have moved to the next line. */
static inline bool lull_lane_has_input(struct lull_lane *lane, uint64_t position)
{
    uint32_t number = lull_lane_number(position);
    return LULL_GET(&lull_lane_line(lane, number)->position) != position ||
           lull_lane_number(LULL_GET(&lull_lane_line(lane, number + 1)->position)) == number + 1;
}

/* Any thread may call it. The answer can be wrong only while another thread holds the lock. */
static inline bool lull_lanes_have_input(struct lull_lane_readers *self)
{
    /* Pairs with lull_lanes_accept(), so that the pointers are valid. */
    unsigned count = atomic_load_explicit(&self->count, memory_order_acquire);
    for (const struct lull_lane_reader *reader = self->open; reader != self->open + count;
         reader++) {
        if (lull_lane_has_input(LULL_GET(&reader->lane), LULL_GET(&reader->position))) {
            return true;
        }
    }
    return false;
}

/* Opens a lane that has been offered, or frees it if the rank has enough or has just closed one. */
void lull_lanes_accept(struct lull_lane_readers *self, struct lull_lane *lane, int sender);

/* Fills the batch. Returns the number of its messages, which the caller must then deliver. */
unsigned lull_lanes_take(struct lull_lane_readers *self, struct lull_lane_batch *batch);

/* Runs the handlers. The caller need not hold the lock. */
void lull_lanes_deliver(struct lull_lane_readers *self, lull_job *job,
                        const struct lull_lane_batch *batch, unsigned messages);

/* Returns false if some lane must still be polled. The caller then tries again later. */
bool lull_lanes_close_all(struct lull_lane_readers *self, const lull_job *job);

/*
 * A rank that never sleeps must not poll idle lanes for ever. So now and then it closes those that
 * have had no message since its last review. Any thread may ask whether that is due.
 */
bool lull_lanes_review_is_due(const struct lull_lane_readers *self);
void lull_lanes_review(struct lull_lane_readers *self, const lull_job *job);

/* Whether all messages have been handled, and how many that is. Any thread may call it. */
bool lull_lanes_are_idle(struct lull_lane_readers *self, uint32_t *handled);

#endif
