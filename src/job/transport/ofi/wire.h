/*
 * The format of everything that travels between nodes, and the checks that it must pass before any
 * of it is used. Fields are in the hosts' byte order. Hosts that differ in that cannot join one
 * job, because their wire versions then differ.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_WIRE_H
#define LULL_JOB_TRANSPORT_OFI_WIRE_H

#include "job/transport/transport.h"

/* What follows a frame's header. */
enum lull_frame_kind {
    LULL_FRAME_PACKETS,        /* one or more records */
    LULL_FRAME_CREDIT,         /* nothing */
    LULL_FRAME_BUFFER_REQUEST, /* nothing; see starvation.h */
    LULL_FRAME_WRITER,         /* nothing; see writers.h */
    LULL_FRAME_CONTROL,        /* a lull_control_header and its data */
    LULL_FRAME_ATOMIC,         /* a lull_wire_atomic and, for a signalling put, its data */
    LULL_FRAME_ATOMIC_REPLY    /* the old value of the word that an atomic addressed */
};

/* A frame is one libfabric message, and starts with this header. */
struct lull_frame {
    uint64_t token; /* from the receiver's peer info */
    int32_t sender;
    uint32_t kind;
    uint32_t sequence; /* numbers the frames of one kind between two ranks */
    uint32_t credit;   /* the total bytes of the receiver's records that the sender has handled */
};

/*
 * A record is one packet within a frame: this header, then the data, padded to a multiple of 8
 * bytes. A fragment is alone in its frame, and has a struct lull_fragment before its data.
 */
struct lull_wire_record {
    uint32_t size;
    uint16_t handler;
    uint16_t flags;
};

struct lull_wire_atomic {
    uint64_t kind;   /* a lull_access_kind */
    uint64_t offset; /* of the word */
    uint64_t operand;
    union {
        uint64_t expected;
        uint64_t data_offset; /* of a signalling put */
    };
};

static inline size_t lull_record_bytes(size_t size, unsigned flags)
{
    return sizeof(struct lull_wire_record) +
           ((flags & LULL_PACKET_FRAGMENT) != 0 ? sizeof(struct lull_fragment) : 0) +
           (size + 7) / 8 * 8;
}

static inline const struct lull_fragment *
lull_record_fragment(const struct lull_wire_record *record)
{
    return (const void *)(record + 1);
}

static inline const void *lull_record_data(const struct lull_wire_record *record)
{
    return (const char *)record + lull_record_bytes(0, record->flags);
}

static inline const struct lull_wire_record *lull_record_next(const struct lull_wire_record *record)
{
    return (const void *)((const char *)record + lull_record_bytes(record->size, record->flags));
}

static inline struct lull_packet_header lull_record_header(const struct lull_frame *frame,
                                                           const struct lull_wire_record *record)
{
    return (struct lull_packet_header){record->size, frame->sender, record->handler, record->flags};
}

/* What the receiver checks incoming data against. */
struct lull_wire_limits {
    uint64_t token;
    int ranks;
    size_t segment_size;
    const struct lull_handler *handlers; /* LULL_HANDLER_SLOTS of them */
};

enum lull_wire_validity {
    LULL_WIRE_VALID,
    LULL_WIRE_FOREIGN,  /* it is not from a rank of this job, and is dropped */
    LULL_WIRE_MALFORMED /* it is from the rank that it names, and fails the job */
};

/* Checks a frame of `size` bytes, and sets `*flags` to the union of the flags of its packets. */
enum lull_wire_validity lull_frame_check(const struct lull_wire_limits *limits,
                                         const struct lull_frame *frame, size_t size,
                                         unsigned *flags);

#endif
