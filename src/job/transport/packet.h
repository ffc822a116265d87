/*
 * Packets, the unit that a transport carries. A message travels as one packet if the transport
 * allows its size, and otherwise as a series of packets that are called fragments.
 */
#ifndef LULL_JOB_TRANSPORT_PACKET_H
#define LULL_JOB_TRANSPORT_PACKET_H

#include <lull/job.h>

#include <stdatomic.h>
#include <string.h>

/* A packet's flags are the message's LULL_ORDERED, and these two. */
#define LULL_PACKET_FRAGMENT 2U
#define LULL_PACKET_CANCEL 4U /* on an empty fragment: the rest of the message will never come */

struct lull_packet_header {
    uint32_t size; /* of this packet's data */
    int32_t sender;
    uint16_t handler;
    uint16_t flags;
};

/* The additional header of a fragment. */
struct lull_fragment {
    uint64_t message_id; /* unique among the fragmented messages of one sender */
    uint64_t message_size;
};

/* The unsent bytes of a gathered message: the rest of the current piece, then the later pieces. */
struct lull_cursor {
    const char *bytes;
    size_t length;
    const struct iovec *next;
};

/* Moves to the first piece that is not empty. The cursor must have bytes left. */
static inline void lull_cursor_skip_empty(struct lull_cursor *cursor)
{
    while (cursor->length == 0) {
        cursor->bytes = cursor->next->iov_base;
        cursor->length = cursor->next->iov_len;
        cursor->next++;
    }
}

/*
 * Consumes up to `*size` contiguous bytes. Returns their address and sets `*size` to their number.
 */
static inline const char *lull_cursor_advance(struct lull_cursor *cursor, size_t *size)
{
    lull_cursor_skip_empty(cursor);
    const char *bytes = cursor->bytes;
    *size = *size < cursor->length ? *size : cursor->length;
    cursor->bytes += *size;
    cursor->length -= *size;
    return bytes;
}

/* Consumes `size` bytes. */
static inline void lull_cursor_skip(struct lull_cursor *cursor, size_t size)
{
    while (size > 0) {
        size_t length = size;
        lull_cursor_advance(cursor, &length);
        size -= length;
    }
}

/* Consumes `size` bytes, and copies them to `target`. */
static inline void lull_cursor_copy(struct lull_cursor *cursor, void *target, size_t size)
{
    char *to = target;
    while (size > 0) {
        size_t length = size;
        const char *from = lull_cursor_advance(cursor, &length);
        memcpy(to, from, length);
        to += length;
        size -= length;
    }
}

struct lull_packet {
    struct lull_packet_header header;
    struct lull_fragment fragment; /* valid with LULL_PACKET_FRAGMENT */
    struct lull_cursor cursor;
    /*
     * If this is set, the transport may go on reading the data after the push has returned. It then
     * increments this counter, and decrements it when it has finished with the data.
     */
    atomic_size_t *zero_copy_sends;
};

#endif
