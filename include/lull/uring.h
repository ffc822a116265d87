/* A source for the completions of an io_uring ring. Link with lull-uring. */
#ifndef LULL_URING_H
#define LULL_URING_H

#include <lull/adapter.h>

struct io_uring;
struct io_uring_cqe;

#ifdef __cplusplus
extern "C" {
#endif

/* lull/adapter.h describes these fields. */
typedef struct lull_uring_options {
    size_t size;
    const char *name;
    void *arg;
    /*
     * The entries are copies, which include `big_cqe` if the ring has it. The ring's head has
     * already moved past them, so do not mark them as seen. Failed requests appear in order among
     * the others, with a negative `res`.
     */
    void (*complete)(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                     void *arg);
    void (*release)(void *arg);
    unsigned flags;
    unsigned batch;
} lull_uring_options;

/*
 * Adds a source that reaps the completions of `ring` to the engine, and returns 0 or a negative
 * errno. The source never submits. Threads that do submit must exclude each other, and can use the
 * source's lock for that. The ring must not be resized until `release`.
 *
 * If the ring has no eventfd yet, the source may register its own until `release`. Threads cannot
 * sleep on an IORING_SETUP_IOPOLL ring. An IORING_SETUP_DEFER_TASKRUN ring that already has an
 * eventfd is refused with -EBUSY. Such a ring belongs to the thread that submits to it: that thread
 * must add and remove the source, and a progress call on any other returns -EPERM. An
 * IORING_SETUP_CQE_MIXED ring is refused with -ENOTSUP.
 *
 * Apart from that, any thread may call this, and so may a callback.
 */
LULL_API int lull_uring_add(lull_engine *engine, struct io_uring *ring,
                            const lull_uring_options *options, lull_source **out);

#ifdef __cplusplus
}
#endif
#endif
