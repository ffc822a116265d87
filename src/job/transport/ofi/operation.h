/*
 * Creating and ending operations, and the lists that hold them. The caller holds the transport's
 * mutex. A call that cannot allocate fails the job and returns NULL.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_OPERATION_H
#define LULL_JOB_TRANSPORT_OFI_OPERATION_H

#include "job/transport/ofi/types.h"

struct lull_operation *lull_operation_create(struct lull_ofi *ofi, enum lull_operation_kind kind,
                                             size_t capacity);

/* Creates an operation that holds the header of a frame for `rank`, with room for `body` bytes. */
struct lull_operation *lull_frame_create(struct lull_ofi *ofi, int rank, enum lull_frame_kind kind,
                                         size_t body);

/*
 * Frees an operation that is on no list, and takes it out of every count that it is in. If it was
 * the last piece of an access, the access finishes. An error in `status` becomes the access's.
 */
void lull_operation_end(struct lull_ofi *ofi, struct lull_operation *op, int status);

void lull_operations_end_all(struct lull_ofi *ofi, struct lull_operations *list, int status);

/* Returns the operation of the list that has this address, or NULL. */
struct lull_operation *lull_operations_find(const struct lull_operations *list,
                                            const void *context);

/* Inserts `op` after `previous`, or at the front if that is NULL. */
static inline void lull_operations_insert(struct lull_operations *list,
                                          struct lull_operation *previous,
                                          struct lull_operation *op)
{
    op->previous = previous;
    op->next = previous != NULL ? previous->next : list->first;
    *(previous != NULL ? &previous->next : &list->first) = op;
    *(op->next != NULL ? &op->next->previous : &list->last) = op;
}

static inline void lull_operations_append(struct lull_operations *list, struct lull_operation *op)
{
    lull_operations_insert(list, list->last, op);
}

static inline void lull_operations_remove(struct lull_operations *list, struct lull_operation *op)
{
    *(op != list->first ? &op->previous->next : &list->first) = op->next;
    *(op->next != NULL ? &op->next->previous : &list->last) = op->previous;
}

/* Removes and returns the first operation, or returns NULL. */
static inline struct lull_operation *lull_operations_pop(struct lull_operations *list)
{
    struct lull_operation *op = list->first;
    if (op != NULL) {
        lull_operations_remove(list, op);
    }
    return op;
}

static inline struct lull_frame *lull_operation_frame(struct lull_operation *op)
{
    return (void *)op->bytes;
}

static inline bool lull_operation_is_large_frame(const struct lull_operation *op)
{
    return op->kind == LULL_OPERATION_FRAME && op->size > LULL_SMALL_FRAME_BYTES;
}

/* Appends bytes to the operation's buffer, which must have room for them. */
static inline void lull_operation_write(struct lull_operation *op, const void *bytes, size_t size)
{
    memcpy(op->bytes + op->size, bytes, size);
    op->size += size;
}

#endif
