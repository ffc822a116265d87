/*
 * libfabric, loaded when a job first needs it: loading it takes a third of a second, which a job on
 * one host should not pay. All but these calls are inline, through the objects that they return.
 */
#ifndef LULL_JOB_OFI_LIBRARY_H
#define LULL_JOB_OFI_LIBRARY_H

#include <rdma/fabric.h>
#include <rdma/fi_errno.h>

struct lull_fabric_calls {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
};

extern struct lull_fabric_calls lull_fabric_calls;

/* From the thread that is joining. */
int lull_fabric_load(void);

/* What the build makes of the adapter's calls to fi_strerror(). */
const char *lull_fabric_strerror(int errnum);

/* A libfabric code, of either sign, as a positive errno. */
static inline int lull_fabric_errno(long code)
{
    code = code < 0 ? -code : code;
    return code > 0 && code < FI_ERRNO_OFFSET ? (int)code : EIO;
}

#endif
