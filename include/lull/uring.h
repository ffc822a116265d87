/* A source for the completions of an io_uring ring. Link with lull-uring. */
#ifndef LULL_URING_H
#define LULL_URING_H

#include <lull/adapter.h>

struct io_uring;
struct io_uring_cqe;

#ifdef __cplusplus
extern "C" {
#endif

/* lull/adapter.h describes these. */
typedef struct lull_uring_options {
    size_t size;
    const char *name;
    void *arg;
    /*
     * The entries are copies, with `big_cqe` if the ring has it, and the ring has moved past them:
     * do not mark them seen. Failed ones come in their place, with a negative `res`.
     */
    void (*complete)(lull_source *source, const struct io_uring_cqe *const *cqes, size_t count,
                     void *arg);
    void (*release)(void *arg);
    unsigned flags;
    unsigned batch;
} lull_uring_options;

/*
 * The source never submits. Threads that do must take turns, for which its lock will serve. The
 * ring must not be resized until `release`.
 *
 * It takes the ring's one eventfd until `release`, if that is free. An IORING_SETUP_IOPOLL ring
 * cannot signal. An IORING_SETUP_DEFER_TASKRUN ring needs the eventfd (-EBUSY), and belongs to the
 * thread that submits to it, which must add and remove it; progress on any other returns -EPERM.
 * IORING_SETUP_CQE_MIXED gets -ENOTSUP. Any thread; callbacks may.
 */
LULL_API int lull_uring_add(lull_engine *engine, struct io_uring *ring,
                            const lull_uring_options *options, lull_source **out);

#ifdef __cplusplus
}
#endif
#endif
