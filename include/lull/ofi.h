/* A source for a libfabric completion queue. Link with lull-ofi. */
#ifndef LULL_OFI_H
#define LULL_OFI_H

#include <lull/adapter.h>

#include <rdma/fabric.h>
#include <rdma/fi_eq.h>

#ifdef __cplusplus
extern "C" {
#endif

/* lull/adapter.h describes the fields that have no comment here. */
typedef struct lull_ofi_options {
    size_t size;
    const char *name;
    void *arg;
    /*
     * `entries` is an array in the format that the queue was opened with. `senders` is NULL unless
     * `info` has the capability FI_SOURCE.
     */
    void (*complete)(lull_source *source, const void *entries, const fi_addr_t *senders,
                     size_t count, void *arg);
    void (*release)(void *arg);
    unsigned flags;
    unsigned batch;
    /*
     * Optional. It receives each failed completion, in order with the batches and under the same
     * rules as `complete`, with at most 1,024 bytes of `err_data`. If it is NULL, a failed
     * completion makes the progress call fail.
     */
    void (*failed)(lull_source *source, const struct fi_cq_err_entry *entry, void *arg);
    /* Required: the fabric that the queue belongs to. */
    struct fid_fabric *fabric;
    /* Required: the fi_info that the queue's domain was opened with. Only the add reads it. */
    const struct fi_info *info;
} lull_ofi_options;

/*
 * Adds a source that polls `cq` to the engine, and returns 0 or a negative errno. Threads can sleep
 * on the queue only if its wait object is FI_WAIT_FD.
 *
 * LULL_SOURCE_THREAD_SAFE is refused with -EINVAL unless the domain is FI_THREAD_SAFE. In any other
 * domain, hold the source's lock around every call that the threading model requires to be
 * serialised with reads of the queue.
 *
 * Any thread may call this, and so may a callback.
 */
LULL_API int lull_ofi_add(lull_engine *engine, struct fid_cq *cq, const lull_ofi_options *options,
                          lull_source **out);

#ifdef __cplusplus
}
#endif
#endif
