/*
 * A transport carries packets between ranks, each exactly once and in order between two ranks. It
 * adds its own source to the job's engine, and hands what arrives to job/messaging/receive.h.
 */
#ifndef LULL_JOB_TRANSPORT_H
#define LULL_JOB_TRANSPORT_H

#include <lull/job.h>

#include <stdatomic.h>
#include <string.h>

/* A packet's flags: LULL_ORDERED, and these. */
#define LULL_PACKET_FRAGMENT 2U /* of a message that is too large for one packet */
#define LULL_PACKET_CANCEL 4U   /* an empty part: the rest of the message will never come */

struct lull_packet_header {
    uint32_t size; /* of this packet's data */
    int32_t sender;
    uint16_t handler;
    uint16_t flags;
};

/* What a part has besides. */
struct lull_fragment {
    uint64_t transfer; /* unique among its sender's messages */
    uint64_t total;
};

/* The bytes that a message has left to send: the rest of one piece, then the later pieces. */
struct lull_cursor {
    const char *bytes;
    size_t length;
    const struct iovec *next;
};

/* There must be bytes left. */
static inline void lull_cursor_skip_empty(struct lull_cursor *cursor)
{
    while (cursor->length == 0) {
        cursor->bytes = cursor->next->iov_base;
        cursor->length = cursor->next->iov_len;
        cursor->next++;
    }
}

/* Moves past at most `*size` bytes of one piece, and gives their place and their number. */
static inline const char *lull_cursor_step(struct lull_cursor *cursor, size_t *size)
{
    lull_cursor_skip_empty(cursor);
    const char *bytes = cursor->bytes;
    *size = *size < cursor->length ? *size : cursor->length;
    cursor->bytes += *size;
    cursor->length -= *size;
    return bytes;
}

/* Copies `size` bytes out, and moves past them. */
static inline void lull_cursor_copy(struct lull_cursor *cursor, void *target, size_t size)
{
    char *to = target;
    while (size > 0) {
        size_t step = size;
        const char *from = lull_cursor_step(cursor, &step);
        memcpy(to, from, step);
        to += step;
        size -= step;
    }
}

struct lull_packet {
    struct lull_packet_header header;
    struct lull_fragment fragment; /* with LULL_PACKET_FRAGMENT */
    struct lull_cursor cursor;
    /* If set, the transport may read the data after the push. It counts such packets here
     * meanwhile. */
    atomic_size_t *zero_copy_sends;
};

struct lull_transport {
    size_t max_packet_size; /* the largest message that goes as one packet */
    size_t fragment_size;
    size_t min_zero_copy_size; /* the smallest packet that it would rather borrow than copy; 0 for
                                  none */
    /*
     * From any thread. Takes header.size bytes from the cursor, or returns false, having done
     * nothing, if the receiver has no room.
     */
    bool (*push)(struct lull_transport *self, int rank, struct lull_packet *packet);
    /*
     * Whether all the parts of a message of `size` bytes fit now, or waiting would bring no more
     * room. A hint, since other senders may take the room first.
     */
    bool (*has_room)(struct lull_transport *self, int rank, size_t size);
    /* Has the engine woken when `rank` makes room. Try the push once more afterwards. */
    void (*request_room)(struct lull_transport *self, int rank);
    /* The CPU that `rank` last ran on, or -1. */
    int (*cpu_of)(struct lull_transport *self, int rank);
    /* Called now and then while the rank sends. Returns whether packets may be waiting for it. */
    bool (*may_have_input)(struct lull_transport *self);
    /* After the engine has gone. */
    void (*destroy)(struct lull_transport *self);
};

#endif
