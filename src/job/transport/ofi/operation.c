/* The allocation of operations, and the accounting that is due when one ends. */
#include "job/transport/ofi/operation.h"

#include "job/failure/failure.h"

#include <stdlib.h>

enum {
    /* The pool keeps enough large frames for one window, and this many more. */
    EXTRA_POOLED_FRAMES = 4
};

struct lull_operation *lull_operation_create(struct lull_ofi *ofi, enum lull_operation_kind kind,
                                             size_t capacity)
{
    struct lull_operation *op = NULL;
    if (capacity > LULL_OFI_MAX_MALLOC_BYTES) {
        capacity = LULL_LARGE_FRAME_BYTES;
        op = lull_operations_pop(&ofi->pool);
        ofi->pool_count -= op != NULL;
    }
    op = op != NULL ? op : malloc(sizeof *op + capacity);
    if (op == NULL) {
        lull_job_fail(ofi->job, LULL_CAUSE_LOCAL_ERROR, ofi->job->rank, ENOMEM);
        return NULL;
    }
    *op = (struct lull_operation){.kind = kind, .capacity = capacity};
    return op;
}

struct lull_operation *lull_frame_create(struct lull_ofi *ofi, int rank, enum lull_frame_kind kind,
                                         size_t body)
{
    const struct lull_frame frame = {
        .token = ofi->job->directory.peers[rank].token, .sender = ofi->job->rank, .kind = kind};
    struct lull_operation *op =
        lull_operation_create(ofi, LULL_OPERATION_FRAME, sizeof frame + body);
    if (op != NULL) {
        lull_operation_write(op, &frame, sizeof frame);
    }
    return op;
}

void lull_operation_end(struct lull_ofi *ofi, struct lull_operation *op, int status)
{
    struct lull_access *access = op->access;
    if (access != NULL) {
        access->status = status < 0 ? status : access->status;
        if (--access->pieces == 0) {
            lull_access_finish(ofi->job, access, access->status);
        }
    }
    if (op->zero_copy_sends != NULL) {
        atomic_fetch_sub(op->zero_copy_sends, 1);
    }
    ofi->unflushed_frames -= op->blocks_flush;
    if (op->is_control) {
        atomic_fetch_sub(&ofi->transport.pending_control_messages, 1);
    }
    if (op->capacity == LULL_LARGE_FRAME_BYTES &&
        ofi->pool_count < ofi->window / LULL_OFI_MAX_PACKET_BYTES + EXTRA_POOLED_FRAMES) {
        /* The buffer that was used last is reused first, since it may still be in a cache. */
        lull_operations_insert(&ofi->pool, NULL, op);
        ofi->pool_count++;
    } else {
        free(op);
    }
}

void lull_operations_end_all(struct lull_ofi *ofi, struct lull_operations *list, int status)
{
    while (list->first != NULL) {
        lull_operation_end(ofi, lull_operations_pop(list), status);
    }
}

struct lull_operation *lull_operations_find(const struct lull_operations *list, const void *context)
{
    struct lull_operation *op = list->first;
    while (op != NULL && op != context) {
        op = op->next;
    }
    return op;
}
