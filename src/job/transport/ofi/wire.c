#include "job/transport/ofi/wire.h"

#include "job/transport/control.h"
#include "job/transport/remote_access.h"

static bool is_sound_part(const struct lull_wire_record *record)
{
    const struct lull_fragment *part = lull_record_part(record);
    bool cancels = (record->flags & LULL_PACKET_CANCEL) != 0;
    return part->message_size <= LULL_MAX_MESSAGE_SIZE && record->size <= part->message_size &&
           cancels == (record->size == 0);
}

static bool are_sound_records(const struct lull_wire_rules *rules,
                              const struct lull_wire_record *record, size_t size, unsigned *flags)
{
    const unsigned part_flags = LULL_ORDERED | LULL_PACKET_FRAGMENT | LULL_PACKET_CANCEL;
    for (size_t left = size; left > 0; record = lull_record_next(record)) {
        if (left < sizeof *record || record->size > left) {
            return false;
        }
        size_t bytes = lull_record_bytes(record->size, record->flags);
        bool is_part = (record->flags & LULL_PACKET_FRAGMENT) != 0;
        if (bytes > left || record->handler >= rules->handler_count ||
            rules->handlers[record->handler] == NULL ||
            (record->flags & ~(is_part ? part_flags : LULL_ORDERED)) != 0 ||
            (is_part && (bytes != size || !is_sound_part(record)))) {
            return false;
        }
        *flags |= record->flags;
        left -= bytes;
    }
    return size > 0;
}

static bool is_sound_note(const struct lull_control_header *note, size_t data_size)
{
    return note->round < LULL_CONTROL_ROUNDS && note->size == data_size &&
           data_size <= LULL_CONTROL_MAX_BYTES;
}

static bool is_sound_atomic(const struct lull_wire_rules *rules,
                            const struct lull_wire_atomic *atomic)
{
    return (atomic->kind == LULL_ACCESS_FETCH_ADD || atomic->kind == LULL_ACCESS_COMPARE_SWAP) &&
           atomic->offset % sizeof(uint64_t) == 0 &&
           atomic->offset / sizeof(uint64_t) < rules->segment_size / sizeof(uint64_t);
}

static bool is_sound_body(const struct lull_wire_rules *rules, uint32_t kind, const void *body,
                          size_t size, unsigned *flags)
{
    switch (kind) {
    case LULL_FRAME_PACKETS:
        return are_sound_records(rules, body, size, flags);
    case LULL_FRAME_CREDIT:
        return size == 0;
    case LULL_FRAME_NOTE:
        return size >= sizeof(struct lull_control_header) &&
               is_sound_note(body, size - sizeof(struct lull_control_header));
    case LULL_FRAME_ATOMIC:
        return size == sizeof(struct lull_wire_atomic) && is_sound_atomic(rules, body);
    case LULL_FRAME_OLD:
        return size == sizeof(uint64_t);
    default:
        return false;
    }
}

enum lull_soundness lull_frame_check(const struct lull_wire_rules *rules,
                                     const struct lull_frame *frame, size_t size, unsigned *flags)
{
    *flags = 0;
    if (size < sizeof *frame || frame->token != rules->token || frame->sender < 0 ||
        frame->sender >= rules->ranks) {
        return LULL_FOREIGN;
    }
    return is_sound_body(rules, frame->kind, frame + 1, size - sizeof *frame, flags)
               ? LULL_SOUND
               : LULL_MALFORMED;
}

enum lull_soundness lull_written_note_check(const struct lull_wire_rules *rules,
                                            const struct lull_written_note *written, size_t box)
{
    if (written->sender < 0 || written->sender >= rules->ranks) {
        return LULL_FOREIGN;
    }
    return is_sound_note(&written->note, 0) && lull_control_slot(&written->note) == box
               ? LULL_SOUND
               : LULL_MALFORMED;
}
