/*
 * What travels between hosts, and the checks that it passes before any of it is used. Fields are in
 * the hosts' byte order, which the wire version makes sure is one.
 */
#ifndef LULL_JOB_OFI_WIRE_H
#define LULL_JOB_OFI_WIRE_H

#include "job/transport/control.h"
#include "job/transport/transport.h"

enum lull_frame_kind {
    LULL_FRAME_PACKETS, /* records follow */
    LULL_FRAME_CREDIT,  /* nothing follows */
    LULL_FRAME_NOTE,    /* a lull_control_header and its data */
    LULL_FRAME_ATOMIC,  /* a lull_wire_atomic */
    LULL_FRAME_OLD      /* the answer to one: the word's old value */
};

/* The head of every message that libfabric carries. */
struct lull_frame {
    uint64_t token; /* the receiver's */
    int32_t sender;
    uint32_t kind;
    uint32_t number; /* counts the frames of packets, or the atomics, between the two ranks */
    uint32_t credit; /* the bytes of the receiver's records that the sender has ever handled */
};

/* A packet. A part is alone in its frame, and has a lull_fragment next. The data is padded to 8
 * bytes.
 */
struct lull_wire_record {
    uint32_t size;
    uint16_t handler;
    uint16_t flags;
};

struct lull_wire_atomic {
    uint64_t kind; /* a lull_access_kind */
    uint64_t offset;
    uint64_t operand;
    uint64_t expected;
};

/* A note without data, as it is written into a rank's memory. */
struct lull_written_note {
    struct lull_control_header note;
    int64_t sender;
};

static inline size_t lull_record_bytes(size_t size, unsigned flags)
{
    return sizeof(struct lull_wire_record) +
           ((flags & LULL_PACKET_FRAGMENT) != 0 ? sizeof(struct lull_fragment) : 0) +
           (size + 7) / 8 * 8;
}

static inline const struct lull_fragment *lull_record_part(const struct lull_wire_record *record)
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

/* What the receiver has. */
struct lull_wire_rules {
    uint64_t token;
    int ranks;
    size_t segment_size;
    const lull_handler_fn *handlers;
    size_t handler_count;
};

enum lull_soundness {
    LULL_SOUND,
    LULL_FOREIGN,  /* not from a rank of this job */
    LULL_MALFORMED /* from the rank that it names */
};

/* Checks the `size` bytes at `frame`. `flags` gets those of all its packets together. */
enum lull_soundness lull_frame_check(const struct lull_wire_rules *rules,
                                     const struct lull_frame *frame, size_t size, unsigned *flags);

enum lull_soundness lull_written_note_check(const struct lull_wire_rules *rules,
                                            const struct lull_written_note *written, size_t box);

#endif
