/*
 * The source for a libfabric completion queue.
 *
 * It is safe to block only when fi_trywait() has just succeeded. Any read of the queue drives the
 * provider, and may move an event from the descriptor into the queue with no new signal (fi_cxi(7)
 * describes that race). The source is therefore LULL_SOURCE_ARM_LAST.
 */
#include "adapters/ofi_source.h"

#include "adapters/adapter.h"

enum {
    ERROR_DATA_BYTES = 1024,
    /* The libfabric in use can be newer than the headers, and then writes a larger entry. */
    ERROR_ENTRY_BYTES = 2 * sizeof(struct fi_cq_err_entry)
};

struct ofi {
    struct lull_adapter adapter;
    struct fid_cq *cq;
    struct fid_fabric *fabric;
    const char *(*describe)(int code);
    bool has_senders;
    void (*complete)(lull_source *source, const void *entries, const fi_addr_t *senders,
                     size_t count, void *arg);
    void (*failed)(lull_source *source, const struct fi_cq_err_entry *entry, void *arg);
};

static int fail(const struct ofi *ofi, const char *call, ssize_t result)
{
    return lull_set_error(-lull_ofi_errno(result), "%s: %s failed: %s", ofi->adapter.name, call,
                          ofi->describe((int)-result));
}

/*
 * Reads one failed completion. Its `err_data` is copied to the stack, because the provider's own
 * buffer is valid only until the next read by any thread.
 */
__attribute__((noinline)) static int read_failure(lull_source *source, const struct ofi *ofi)
{
    _Alignas(max_align_t) char data[ERROR_DATA_BYTES];
    union {
        char padding[ERROR_ENTRY_BYTES];
        struct fi_cq_err_entry entry;
    } failure = {{0}};
    failure.entry.err_data = data;
    failure.entry.err_data_size = sizeof data;

    ssize_t count = fi_cq_readerr(ofi->cq, &failure.entry, 0);
    if (count == 0 || count == -FI_EAGAIN)
        return 0; /* another thread took it */
    if (count < 0)
        return fail(ofi, "fi_cq_readerr", count);
    if (ofi->failed == NULL)
        return lull_set_error(-lull_ofi_errno(failure.entry.err),
                              "%s: the operation with context %p failed, and there is no `failed` "
                              "callback: %s",
                              ofi->adapter.name, failure.entry.op_context,
                              ofi->describe(failure.entry.err));
    ofi->failed(source, &failure.entry, ofi->adapter.arg);
    return 1;
}

static int poll_queue(lull_source *source, void *state)
{
    const struct ofi *ofi = state;
    struct fi_cq_tagged_entry entries[LULL_MAX_BATCH]; /* the largest format */
    fi_addr_t senders[LULL_MAX_BATCH];
    ssize_t count = ofi->has_senders ? fi_cq_readfrom(ofi->cq, entries, ofi->adapter.batch, senders)
                                     : fi_cq_read(ofi->cq, entries, ofi->adapter.batch);
    if (count == -FI_EAGAIN || count == 0)
        return 0;
    if (count == -FI_EAVAIL)
        return read_failure(source, ofi);
    if (count < 0)
        return fail(ofi, "fi_cq_read", count);
    ofi->complete(source, entries, ofi->has_senders ? senders : NULL, (size_t)count,
                  ofi->adapter.arg);
    return (int)count;
}

static int arm_queue(void *state)
{
    const struct ofi *ofi = state;
    struct fid *queue = &ofi->cq->fid;
    int status = fi_trywait(ofi->fabric, &queue, 1);
    if (status == FI_SUCCESS)
        return 0;
    return status == -FI_EAGAIN ? -EAGAIN : fail(ofi, "fi_trywait", status);
}

/*
 * The kind of wait object is checked first,
 * because FI_GETWAIT writes more than an int for the other kinds, and fi_trywait() crashes on a
 * queue that has no wait object.
 */
bool lull_ofi_find_descriptor(struct fid_cq *cq, int *fd)
{
    enum fi_wait_obj kind = FI_WAIT_NONE;
    return fi_control(&cq->fid, FI_GETWAITOBJ, &kind) == 0 && kind == FI_WAIT_FD &&
           fi_control(&cq->fid, FI_GETWAIT, fd) == 0 && *fd >= 0;
}

static int check_threading(const struct ofi *ofi, const struct fi_info *info)
{
    bool safe = info->domain_attr != NULL && info->domain_attr->threading == FI_THREAD_SAFE;
    if (safe || !(ofi->adapter.flags & LULL_SOURCE_THREAD_SAFE))
        return 0;
    return lull_set_error(-EINVAL,
                          "%s: LULL_SOURCE_THREAD_SAFE needs a domain that is FI_THREAD_SAFE",
                          ofi->adapter.name);
}

int lull_ofi_source_add(lull_engine *engine, struct fid_cq *cq, const lull_ofi_options *options,
                        const char *(*describe)(int code), lull_source **out)
{
    lull_ofi_options given;
    int status = lull_options_copy(&given, sizeof given, options, "lull_ofi_options");
    if (status < 0)
        return status;
    if (cq == NULL || given.complete == NULL || given.fabric == NULL || given.info == NULL)
        return lull_set_error(
            -EINVAL, "lull_ofi_add needs a queue and the options `complete`, `fabric` and `info`");

    struct lull_adapter_options common = {given.name, given.arg, given.release, given.flags,
                                          given.batch};
    void *state = NULL;
    status = lull_adapter_create("ofi", &common, sizeof(struct ofi), &state);
    if (status < 0)
        return status;
    struct ofi *ofi = state;
    ofi->cq = cq;
    ofi->describe = describe;
    ofi->fabric = given.fabric;
    ofi->has_senders = (given.info->caps & FI_SOURCE) != 0;
    ofi->complete = given.complete;
    ofi->failed = given.failed;

    lull_source_options source = {.poll = poll_queue};
    if (lull_ofi_find_descriptor(cq, &source.fd)) {
        source.arm = arm_queue;
        source.flags = LULL_SOURCE_ARM_LAST;
    }
    return lull_adapter_finish(&ofi->adapter, check_threading(ofi, given.info), engine, &source,
                               out);
}
