/* Validates frames. tests/job/transport/ofi/fuzz.c fuzzes these checks. */
#include "job/transport/ofi/wire.h"

static bool is_valid_fragment(const struct lull_wire_record *record)
{
    const struct lull_fragment *fragment = lull_record_fragment(record);
    bool cancels = (record->flags & LULL_PACKET_CANCEL) != 0;
    return fragment->message_size <= LULL_MAX_MESSAGE_SIZE &&
           record->size <= fragment->message_size && cancels == (record->size == 0);
}

static bool are_valid_records(const struct lull_wire_limits *limits,
                              const struct lull_wire_record *record, size_t size, unsigned *flags)
{
    const unsigned fragment_flags = LULL_ORDERED | LULL_PACKET_FRAGMENT | LULL_PACKET_CANCEL;
    for (size_t left = size; left > 0; record = lull_record_next(record)) {
        if (left < sizeof *record || record->size > left) {
            return false;
        }
        size_t bytes = lull_record_bytes(record->size, record->flags);
        bool is_fragment = (record->flags & LULL_PACKET_FRAGMENT) != 0;
        if (bytes > left || record->handler >= LULL_HANDLER_SLOTS ||
            LULL_GET(&limits->handlers[record->handler].fn) == NULL ||
            (record->flags & ~(is_fragment ? fragment_flags : LULL_ORDERED)) != 0 ||
            (is_fragment && (bytes != size || !is_valid_fragment(record)))) {
            return false;
        }
        *flags |= record->flags;
        left -= bytes;
    }
    return size > 0;
}

static bool is_valid_control(const struct lull_control_header *header, size_t data_size)
{
    return header->round < LULL_CONTROL_ROUNDS && header->size == data_size &&
           data_size <= LULL_CONTROL_MAX_BYTES;
}

static bool is_valid_atomic(const struct lull_wire_limits *limits,
                            const struct lull_wire_atomic *atomic, size_t data_size)
{
    bool has_valid_data = atomic->kind == LULL_ACCESS_PUT_SIGNAL
                              ? atomic->data_offset <= limits->segment_size &&
                                    data_size <= limits->segment_size - atomic->data_offset
                              : data_size == 0;
    return atomic->kind >= LULL_ACCESS_PUT_SIGNAL && atomic->kind < LULL_ACCESS_KINDS &&
           has_valid_data && atomic->offset % sizeof(uint64_t) == 0 &&
           atomic->offset / sizeof(uint64_t) < limits->segment_size / sizeof(uint64_t);
}

static bool is_valid_body(const struct lull_wire_limits *limits, uint32_t kind, const void *body,
                          size_t size, unsigned *flags)
{
    switch (kind) {
    case LULL_FRAME_PACKETS:
        return are_valid_records(limits, body, size, flags);
    case LULL_FRAME_CREDIT:
    case LULL_FRAME_WRITER:
    case LULL_FRAME_BUFFER_REQUEST:
        return size == 0;
    case LULL_FRAME_CONTROL:
        return size >= sizeof(struct lull_control_header) &&
               is_valid_control(body, size - sizeof(struct lull_control_header));
    case LULL_FRAME_ATOMIC:
        return size >= sizeof(struct lull_wire_atomic) &&
               is_valid_atomic(limits, body, size - sizeof(struct lull_wire_atomic));
    case LULL_FRAME_ATOMIC_REPLY:
        return size == sizeof(uint64_t);
    default:
        return false;
    }
}

enum lull_wire_validity lull_frame_check(const struct lull_wire_limits *limits,
                                         const struct lull_frame *frame, size_t size,
                                         unsigned *flags)
{
    *flags = 0;
    if (size < sizeof *frame || frame->token != limits->token || frame->sender < 0 ||
        frame->sender >= limits->ranks) {
        return LULL_WIRE_FOREIGN;
    }
    bool is_valid = is_valid_body(limits, frame->kind, frame + 1, size - sizeof *frame, flags);
    return is_valid ? LULL_WIRE_VALID : LULL_WIRE_MALFORMED;
}
