/* What arrives: the rails' completions, putting frames in order, and running the handlers. */
#include "job/transport/receive.h"

#include "job/transport/ofi/ofi.h"

#include <stdlib.h>

enum {
    /* One poll handles frames until it has this many bytes, so that other threads get a share. */
    RUN_BYTES = 16 << 10
};

static void blame_for_malformed(struct lull_ofi *ofi, int rank)
{
    lull_job_fail(ofi->job, LULL_CAUSE_MALFORMED, rank, 0);
}

/* How many frames of the remote's are still to come before this one. */
static uint32_t frames_before(const struct lull_remote *remote, struct lull_parcel *parcel)
{
    return lull_parcel_frame(parcel)->number - remote->frames_taken;
}

static void put_in_order(struct lull_ofi *ofi, struct lull_remote *remote,
                         struct lull_parcel *parcel)
{
    uint32_t distance = frames_before(remote, parcel);
    struct lull_parcel *previous = remote->early.last;
    while (previous != NULL && frames_before(remote, previous) > distance) {
        previous = previous->previous;
    }
    /* Each frame takes some of the window, so one that is further ahead is an old one. */
    if (distance > ofi->window ||
        (previous != NULL && frames_before(remote, previous) == distance)) {
        blame_for_malformed(ofi, remote->rank);
        lull_parcel_end(ofi, parcel, 0);
        return;
    }
    lull_parcels_insert(&remote->early, previous, parcel);
    while (remote->early.first != NULL && frames_before(remote, remote->early.first) == 0) {
        lull_parcels_append(&ofi->inbox, lull_parcels_take(&remote->early));
        remote->frames_taken++;
    }
}

/* Returns the buffer to receive into next. A large frame keeps its own. */
static struct lull_parcel *keep_packets(struct lull_ofi *ofi, struct lull_remote *remote,
                                        struct lull_parcel *buffer)
{
    bool copies = buffer->size <= LULL_LARGEST_ALLOCATION;
    struct lull_parcel *fresh = lull_parcel_create(ofi, LULL_PARCEL_RECEIVE, buffer->size);
    if (fresh == NULL) {
        return buffer;
    }
    if (copies) {
        lull_frame_add(fresh, buffer->bytes, buffer->size);
        fresh->flags = buffer->flags;
    }
    put_in_order(ofi, remote, copies ? fresh : buffer);
    return copies ? buffer : fresh;
}

/* Returns the remote that a checked frame or note comes from, or NULL if it is to be dropped. */
static struct lull_remote *accept_from(struct lull_ofi *ofi, enum lull_soundness soundness,
                                       int sender)
{
    if (soundness == LULL_FOREIGN || lull_job_is_local(ofi->job, sender)) {
        return NULL;
    }
    if (soundness == LULL_MALFORMED) {
        blame_for_malformed(ofi, sender);
        return NULL;
    }
    return lull_ofi_remote(ofi, sender);
}

/* Returns the buffer to receive into next. */
static struct lull_parcel *take_frame(struct lull_ofi *ofi, struct lull_parcel *buffer)
{
    const struct lull_frame *frame = lull_parcel_frame(buffer);
    enum lull_soundness soundness =
        lull_frame_check(&ofi->rules, frame, buffer->size, &buffer->flags);
    struct lull_remote *remote = accept_from(ofi, soundness, frame->sender);
    if (remote == NULL) {
        return buffer;
    }
    /* A frame that another has overtaken brings an old count. */
    if (frame->credit - remote->credited <= remote->charged - remote->credited) {
        remote->credited = frame->credit;
    }
    if (frame->kind == LULL_FRAME_PACKETS) {
        return keep_packets(ofi, remote, buffer);
    }
    if (frame->kind == LULL_FRAME_NOTE) {
        const struct lull_control_header *note = (const void *)(frame + 1);
        lull_control_receive(ofi->job, &ofi->transport.control_inbox, remote->rank, note, note + 1);
    } else if (frame->kind == LULL_FRAME_ATOMIC) {
        lull_ofi_serve_atomic(ofi, remote, frame);
    } else if (frame->kind == LULL_FRAME_OLD && !lull_ofi_take_old(ofi, remote, frame)) {
        blame_for_malformed(ofi, remote->rank);
    }
    return buffer;
}

static void take_written_note(struct lull_rail *rail, uint64_t box)
{
    struct lull_ofi *ofi = rail->ofi;
    if (box >= LULL_CONTROL_SLOTS) {
        return;
    }
    const struct lull_written_note written = ofi->notes[box];
    lull_rail_count(rail, LULL_RAIL_RECEIVED_BYTES, sizeof written);
    if (accept_from(ofi, lull_written_note_check(&ofi->rules, &written, box),
                    (int)written.sender) != NULL) {
        lull_control_receive(ofi->job, &ofi->transport.control_inbox, (int)written.sender,
                             &written.note, "");
    }
}

static void complete(struct lull_rail *rail, const struct fi_cq_data_entry *entry)
{
    if ((entry->flags & FI_REMOTE_WRITE) != 0) {
        take_written_note(rail, entry->data);
        return;
    }
    struct lull_parcel *parcel = entry->op_context;
    lull_parcels_remove(&rail->posted, parcel);
    if (parcel->kind != LULL_PARCEL_RECEIVE) {
        lull_ofi_succeed(rail, parcel);
        return;
    }
    parcel->size = entry->len;
    lull_rail_count(rail, LULL_RAIL_RECEIVED_BYTES, entry->len);
    lull_rail_receive(rail, take_frame(rail->ofi, parcel));
}

void lull_rail_complete(lull_source *source, const void *entries, const fi_addr_t *senders,
                        size_t count, void *arg)
{
    (void)source;
    (void)senders;
    struct lull_rail *rail = arg;
    lull_ofi_lock(rail->ofi);
    for (size_t index = 0; index < count; index++) {
        complete(rail, (const struct fi_cq_data_entry *)entries + index);
    }
    lull_ofi_unlock(rail->ofi);
}

struct lull_parcel *lull_rail_find(const struct lull_rail *rail, const void *context)
{
    struct lull_parcel *parcel = rail->posted.first;
    while (parcel != NULL && parcel != context) {
        parcel = parcel->next;
    }
    return parcel;
}

/*
 * A failed receive or injection names no rank, but has lost something. No rank sends more than a
 * receive takes, so one that was cut short came from a stranger.
 */
void lull_rail_failed(lull_source *source, const struct fi_cq_err_entry *entry, void *arg)
{
    (void)source;
    struct lull_rail *rail = arg;
    struct lull_ofi *ofi = rail->ofi;
    lull_ofi_lock(ofi);
    struct lull_parcel *parcel = lull_rail_find(rail, entry->op_context);
    bool is_receive = parcel != NULL && parcel->kind == LULL_PARCEL_RECEIVE;
    if (parcel != NULL) {
        lull_parcels_remove(&rail->posted, parcel);
    }
    if (parcel != NULL && !is_receive) {
        ofi->remotes[parcel->rank]->posted--;
        lull_ofi_fail(ofi, parcel, entry->err);
    } else if (entry->err != FI_ETRUNC) {
        lull_ofi_suspect(ofi, LULL_CAUSE_LOCAL_ERROR, ofi->job->rank, entry->err);
    }
    if (is_receive) {
        lull_rail_receive(rail, parcel);
    }
    lull_ofi_unlock(ofi);
}

static struct lull_packet_header header_of(const struct lull_frame *frame,
                                           const struct lull_wire_record *record)
{
    return (struct lull_packet_header){.size = record->size,
                                       .sender = frame->sender,
                                       .handler = record->handler,
                                       .flags = record->flags};
}

/* Ordered packets keep the source's lock, and so their order, while they run. */
static void let_others_poll(lull_source *source, unsigned flags)
{
    if ((flags & LULL_ORDERED) == 0) {
        lull_source_unlock(source);
    }
}

static void deliver_part(struct lull_ofi *ofi, lull_source *source, struct lull_parcel *parcel)
{
    const struct lull_frame *frame = lull_parcel_frame(parcel);
    const struct lull_wire_record *record = (const void *)(frame + 1);
    const struct lull_packet_header header = header_of(frame, record);
    struct lull_reassembly *complete = NULL;
    int result = lull_reassembly_add(&ofi->transfers, &header, lull_record_part(record),
                                     lull_record_data(record), &complete);
    if (result == -ENOMEM) {
        lull_job_fail(ofi->job, LULL_CAUSE_LOCAL_ERROR, ofi->job->rank, ENOMEM);
    } else if (result < 0) {
        blame_for_malformed(ofi, frame->sender);
    } else if (complete != NULL) {
        let_others_poll(source, complete->header.flags);
        lull_deliver(ofi->job, &complete->header, complete->data, complete->received);
        free(complete);
    }
}

static unsigned deliver_whole(struct lull_ofi *ofi, struct lull_parcel *parcel)
{
    const struct lull_frame *frame = lull_parcel_frame(parcel);
    const void *end = parcel->bytes + parcel->size;
    unsigned count = 0;
    for (const struct lull_wire_record *record = (const void *)(frame + 1); record != end;
         record = lull_record_next(record), count++) {
        const struct lull_packet_header header = header_of(frame, record);
        lull_deliver(ofi->job, &header, lull_record_data(record), record->size);
    }
    return count;
}

/* Takes frames of whole messages, or one part. Returns their flags. */
static unsigned take_run(struct lull_ofi *ofi, struct lull_parcels *run)
{
    unsigned flags = 0;
    for (size_t bytes = 0; bytes < RUN_BYTES && (flags & LULL_PACKET_FRAGMENT) == 0;) {
        struct lull_parcel *parcel = ofi->inbox.first;
        if (parcel == NULL || (bytes > 0 && (parcel->flags & LULL_PACKET_FRAGMENT) != 0)) {
            break;
        }
        bytes += parcel->size;
        flags |= parcel->flags;
        lull_parcels_append(run, lull_parcels_take(&ofi->inbox));
    }
    return flags;
}

static void give_credit(struct lull_ofi *ofi, struct lull_parcel *parcel)
{
    struct lull_remote *remote = lull_ofi_remote(ofi, lull_parcel_frame(parcel)->sender);
    if (remote == NULL) {
        return;
    }
    remote->handled += (uint32_t)(parcel->size - sizeof(struct lull_frame));
    struct lull_parcel *credit = remote->handled - remote->reported >= ofi->window / 4
                                     ? lull_frame_create(ofi, remote, LULL_FRAME_CREDIT, 0)
                                     : NULL;
    if (credit != NULL) {
        remote->reported = remote->handled;
        lull_ofi_post(ofi, remote, credit);
    }
}

int lull_ofi_deliver(lull_source *source, void *arg)
{
    struct lull_ofi *ofi = arg;
    struct lull_parcels run = {0};
    lull_ofi_lock(ofi);
    bool moved = lull_ofi_flush(ofi);
    unsigned flags = take_run(ofi, &run);
    lull_ofi_unlock(ofi);
    if (run.first == NULL) {
        return moved;
    }
    unsigned count = 0;
    if ((flags & LULL_PACKET_FRAGMENT) != 0) {
        deliver_part(ofi, source, run.first);
        count = 1;
    } else {
        let_others_poll(source, flags);
        for (struct lull_parcel *parcel = run.first; parcel != NULL; parcel = parcel->next) {
            count += deliver_whole(ofi, parcel);
        }
    }
    /* After the handlers, so that what they have sent is counted first. */
    atomic_fetch_add(&ofi->transport.packets_handled, count);
    lull_ofi_lock(ofi);
    for (struct lull_parcel *parcel = NULL; (parcel = lull_parcels_take(&run)) != NULL;) {
        give_credit(ofi, parcel);
        lull_parcel_end(ofi, parcel, 0);
    }
    /* What the handlers have sent must not wait for a progress call that may be long in coming. */
    lull_ofi_flush(ofi);
    lull_ofi_unlock(ofi);
    return (int)count;
}
