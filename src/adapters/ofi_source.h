/*
 * The source for a libfabric completion queue, which liblull-ofi and liblull-job share. It refers
 * to no symbol of libfabric, so the job library can load libfabric at run time.
 */
#ifndef LULL_ADAPTERS_OFI_SOURCE_H
#define LULL_ADAPTERS_OFI_SOURCE_H

#include <lull/ofi.h>

#include <errno.h>
#include <rdma/fi_errno.h>

/* The same as lull_ofi_add(). `describe` is libfabric's fi_strerror(). */
int lull_ofi_source_add(lull_engine *engine, struct fid_cq *cq, const lull_ofi_options *options,
                        const char *(*describe)(int code), lull_source **out);

/* Converts a libfabric error code of either sign to a positive errno; its own codes become EIO. */
static inline int lull_ofi_errno(long code)
{
    code = code < 0 ? -code : code;
    return code > 0 && code < FI_ERRNO_OFFSET ? (int)code : EIO;
}

/* Returns whether the queue has a descriptor to sleep on, and if so stores it in `fd`. */
bool lull_ofi_find_descriptor(struct fid_cq *cq, int *fd);

#endif
