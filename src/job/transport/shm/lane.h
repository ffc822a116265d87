/*
 * A lane: a single-producer ring buffer in shared memory, from one thread to one rank. It carries
 * small unordered messages between a pair that is busy, beside the receiver's ring (see ring.h). A
 * send on it has no locked instruction and no fence, and several messages share a cache line. Each
 * rank has a few lanes to send on and reads a few, so memory and the idle poll stay flat.
 *
 * A line holds messages of one size for one handler. Its header gives the line's number,
 * that size and handler, and the bytes in use. Such a value is called a position in the lane. The
 * writer stores the header after each message.
 *
 * The writer offers a lane in a message through the ring, and uses it once the reader has made it
 * OPEN. Nothing wakes the reader for a message on a lane, so it closes them all before it sleeps:
 *
 *     writer                          reader
 *     publish the message             state = CLOSING
 *     light fence                     heavy fence
 *     read the state                  take what has been published
 *                                     change the state from CLOSING to FREE
 *
 * A writer that reads OPEN knows that the reader will see its message. One that reads CLOSING
 * changes that to ABANDONED, so that the reader's change fails and it checks the lane once more.
 * One that finds FREE learns from `taken` whether the message arrived, and otherwise sends it
 * through the ring. A writer may also abandon an OPEN lane that has stopped paying. Neither side
 * ever waits for the other.
 *
 * Checked by tests/models/spin/lane.pml and tests/models/relacy/queue.c.
 */
#ifndef LULL_JOB_TRANSPORT_SHM_LANE_H
#define LULL_JOB_TRANSPORT_SHM_LANE_H

#include "sys/cpu.h"

/* A power of two. The model checks choose fewer, so that a short run wraps. */
#ifndef LULL_LANE_LINES
#define LULL_LANE_LINES 128
#endif

enum {
    LULL_LANES = 4, /* in each direction, for each rank */
    LULL_LANE_LINE_BYTES = 56,
    /* A lane is faster than the ring only if messages share its lines. */
    LULL_LANE_MAX_SIZE = 24
};

enum lull_lane_state {
    LULL_LANE_FREE, /* no reader uses it */
    LULL_LANE_OFFERED,
    LULL_LANE_OPEN,
    LULL_LANE_CLOSING,
    LULL_LANE_ABANDONED /* the writer has published its last message */
};

struct lull_lane_line {
    LULL_OWN_LINE _Atomic uint64_t position;
    char bytes[LULL_LANE_LINE_BYTES];
};

_Static_assert(sizeof(struct lull_lane_line) == LULL_LINE_BYTES, "a lane's line is a cache line");

/* Zeroed memory is a free lane. Intel's CPUs fetch lines in pairs, so each group has a pair. */
struct lull_lane {
    _Alignas(2 * LULL_LINE_BYTES) _Atomic(enum lull_lane_state) state;
    /* The position up to which the reader has copied the messages out. */
    _Alignas(2 * LULL_LINE_BYTES) _Atomic uint64_t taken;
    _Alignas(2 * LULL_LINE_BYTES) struct lull_lane_line lines[LULL_LANE_LINES];
};

/* From its top, a position has the line's number, the handler, the size and the bytes in use. */
static inline uint32_t lull_lane_number(uint64_t position)
{
    return (uint32_t)(position >> 32);
}

static inline uint32_t lull_lane_kind(unsigned handler, size_t size)
{
    return handler << 16 | (uint32_t)size << 8;
}

#define LULL_LANE_NO_KIND UINT32_MAX

static inline uint16_t lull_lane_handler(uint64_t position)
{
    return (uint16_t)(position >> 16);
}

static inline unsigned lull_lane_size(uint64_t position)
{
    return (uint8_t)(position >> 8);
}

static inline unsigned lull_lane_used(uint64_t position)
{
    return (uint8_t)position;
}

static inline struct lull_lane_line *lull_lane_line(struct lull_lane *lane, uint32_t number)
{
    return &lane->lines[number % LULL_LANE_LINES];
}

/* The bytes that a message takes in a line. Even an empty one takes some, so that it is counted. */
static inline unsigned lull_lane_stride(size_t size)
{
    return size == 0 ? 8 : ((unsigned)size + 7) & ~7U;
}

#endif
