/* A source for a verbs completion queue. Link with lull-verbs. */
#ifndef LULL_VERBS_H
#define LULL_VERBS_H

#include <lull/adapter.h>

#include <infiniband/verbs.h>

#ifdef __cplusplus
extern "C" {
#endif

/* lull/adapter.h describes these. */
typedef struct lull_verbs_options {
    size_t size;
    const char *name;
    void *arg;
    /*
     * Failed completions come in their place in the batch. Check `status` first: unless it is
     * IBV_WC_SUCCESS, only `wr_id`, `qp_num` and `vendor_err` are valid, and `opcode` is not.
     */
    void (*complete)(lull_source *source, const struct ibv_wc *completions, size_t count,
                     void *arg);
    void (*release)(void *arg);
    unsigned flags;
    unsigned batch;
} lull_verbs_options;

/*
 * Waiters sleep on the queue's completion channel, which no other queue may share (-EINVAL); a
 * queue without one cannot signal. The channel is non-blocking until `release`, and by then its
 * events are acknowledged. Any thread; callbacks may.
 */
LULL_API int lull_verbs_add(lull_engine *engine, struct ibv_cq *cq,
                            const lull_verbs_options *options, lull_source **out);

#ifdef __cplusplus
}
#endif
#endif
