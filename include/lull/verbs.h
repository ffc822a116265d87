/* A source for a verbs completion queue. Link with lull-verbs. */
#ifndef LULL_VERBS_H
#define LULL_VERBS_H

#include <lull/adapter.h>

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* lull/adapter.h describes these fields. */
typedef struct lull_verbs_options {
    size_t size;
    const char *name;
    void *arg;
    /*
     * Failed completions appear in order among the others. Check `status` first: unless it is
     * IBV_WC_SUCCESS, only `wr_id`, `qp_num` and `vendor_err` are valid, and `opcode` is not.
     */
    void (*complete)(lull_source *source, const struct ibv_wc *completions, size_t count,
                     void *arg);
    void (*release)(void *arg);
    unsigned flags;
    unsigned batch;
} lull_verbs_options;

/*
 * Adds a source that polls `cq` to the engine, and returns 0 or a negative errno. Threads sleep on
 * the queue's completion channel, and cannot sleep on a queue that has none. A channel that another
 * queue shares is refused with -EINVAL. The channel is non-blocking until `release`, by which time
 * the source has acknowledged all the events that it read.
 *
 * Any thread may call this, and so may a callback.
 */
LULL_API int lull_verbs_add(lull_engine *engine, struct ibv_cq *cq,
                            const lull_verbs_options *options, lull_source **out);

#ifdef __cplusplus
}
#endif
#endif
