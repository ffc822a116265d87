/*
 * The fuzz target for what arrives from the network. The input is a series of frames, each after
 * two bytes of size. Whatever passes the checks is used as the receiver uses it, so a sanitizer
 * sees any access that they should have prevented.
 */
#include "job/transport/ofi/fuzz.h"

#include "job/transport/ofi/wire.h"
#include "job/transport/receive.h"
#include "support/support.h"

#include <stdlib.h>

enum {
    /* Larger messages are valid, but too slow to allocate so often. */
    MAX_REASSEMBLED_BYTES = 1 << 20
};

unsigned fuzz_valid_frames;
static volatile unsigned char sink;

static void read_all(const void *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++) {
        sink = ((const unsigned char *)bytes)[index];
    }
}

static void handle(lull_job *job, const lull_message *message, void *arg)
{
    (void)job;
    (void)arg;
    CHECK((uintptr_t)message->data % 8 == 0 && message->rank >= 0 && message->rank < FUZZ_RANKS);
    read_all(message->data, message->size);
}

static const struct lull_handler handlers[LULL_HANDLER_SLOTS] = {
    [0] = {.fn = handle}, [2] = {.fn = handle}};

static void use_packets(const struct lull_frame *frame, size_t size,
                        struct lull_reassembly **reassemblies)
{
    const void *end = (const char *)frame + size;
    for (const struct lull_wire_record *record = (const void *)(frame + 1); record != end;
         record = lull_record_next(record)) {
        CHECK((const void *)record < end);
        lull_message message = {lull_record_data(record), record->size, frame->sender};
        handlers[record->handler].fn(NULL, &message, NULL);
        struct lull_reassembly *complete = NULL;
        if ((record->flags & LULL_PACKET_FRAGMENT) != 0 &&
            lull_record_fragment(record)->message_size <= MAX_REASSEMBLED_BYTES) {
            const struct lull_packet_header header = lull_record_header(frame, record);
            lull_reassembly_add(reassemblies, &header, lull_record_fragment(record), message.data,
                                &complete);
        }
        if (complete != NULL) {
            message = (lull_message){complete->data, complete->received, complete->header.sender};
            handlers[complete->header.handler].fn(NULL, &message, NULL);
            free(complete);
        }
    }
}

static void use(const struct lull_frame *frame, size_t size, struct lull_reassembly **reassemblies)
{
    const struct lull_control_header *header = (const void *)(frame + 1);
    const struct lull_wire_atomic *atomic = (const void *)(frame + 1);
    if (frame->kind == LULL_FRAME_PACKETS) {
        use_packets(frame, size, reassemblies);
    } else if (frame->kind == LULL_FRAME_CONTROL) {
        CHECK(lull_control_slot(header) < LULL_CONTROL_SLOTS &&
              sizeof *frame + sizeof *header + header->size == size);
    } else if (frame->kind == LULL_FRAME_ATOMIC) {
        CHECK(atomic->offset % 8 == 0 && atomic->offset <= FUZZ_SEGMENT - 8);
        size_t data_size = size - sizeof *frame - sizeof *atomic;
        CHECK(atomic->kind == LULL_ACCESS_PUT_SIGNAL
                  ? atomic->data_offset <= FUZZ_SEGMENT &&
                        atomic->data_offset + data_size <= FUZZ_SEGMENT
                  : data_size == 0);
        read_all(atomic, sizeof *atomic + data_size);
    } else {
        CHECK(frame->kind == LULL_FRAME_CREDIT || frame->kind == LULL_FRAME_WRITER ||
              frame->kind == LULL_FRAME_BUFFER_REQUEST || frame->kind == LULL_FRAME_ATOMIC_REPLY);
        read_all(frame + 1, frame->kind == LULL_FRAME_ATOMIC_REPLY ? 8 : 0);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct lull_wire_limits limits = {FUZZ_TOKEN, FUZZ_RANKS, FUZZ_SEGMENT, handlers};
    struct lull_reassembly *reassemblies = NULL;
    for (size_t at = 0; at + 2 < size;) {
        size_t length = data[at] | (size_t)data[at + 1] << 8;
        at += 2;
        length = length < size - at ? length : size - at;
        /* The copy has exactly this size, so that a sanitizer detects any read beyond it. */
        void *frame = memcpy(test_allocate(length), data + at, length);
        unsigned flags = 0;
        if (lull_frame_check(&limits, frame, length, &flags) == LULL_WIRE_VALID) {
            fuzz_valid_frames++;
            use(frame, length, &reassemblies);
        }
        free(frame);
        at += length;
    }
    lull_reassembly_free_all(reassemblies);
    return 0;
}
