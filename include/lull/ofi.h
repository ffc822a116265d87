/* A source for a libfabric completion queue. Link with lull-ofi. */
#ifndef LULL_OFI_H
#define LULL_OFI_H

#include <lull/adapter.h>

#include <rdma/fabric.h>
#include <rdma/fi_eq.h>

#ifdef __cplusplus
extern "C" {
#endif

/* lull/adapter.h describes those that have no comment. */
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
     * Optional: gets each failed completion, in its place between batches and under the rules of
     * `complete`, with at most 1,024 bytes of `err_data`. Without it the progress call fails.
     */
    void (*failed)(lull_source *source, const struct fi_cq_err_entry *entry, void *arg);
    /* Required: the fabric that the queue belongs to. */
    struct fid_fabric *fabric;
    /* Required: what the queue's domain was opened with. Read only during the add. */
    const struct fi_info *info;
} lull_ofi_options;

/*
 * Only a queue whose wait object is FI_WAIT_FD can signal. LULL_SOURCE_THREAD_SAFE needs a domain
 * that is FI_THREAD_SAFE (-EINVAL). In any other domain, hold the source's lock for every call that
 * the threading model serialises with the queue. Any thread; callbacks may.
 */
LULL_API int lull_ofi_add(lull_engine *engine, struct fid_cq *cq, const lull_ofi_options *options,
                          lull_source **out);

#ifdef __cplusplus
}
#endif
#endif
