/*
 * Loads libfabric when a job first needs it. Loading takes a third of a second, which a job on one
 * host should not pay. Only these few functions are symbols of the library. The rest of its
 * interface is inline, and calls through the objects that these return.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_LIBRARY_H
#define LULL_JOB_TRANSPORT_OFI_LIBRARY_H

#include "adapters/ofi_source.h"

struct lull_libfabric {
    __typeof__(fi_getinfo) *getinfo;
    __typeof__(fi_freeinfo) *freeinfo;
    __typeof__(fi_dupinfo) *dupinfo;
    __typeof__(fi_fabric) *fabric;
    __typeof__(fi_strerror) *strerror;
};

extern struct lull_libfabric lull_libfabric;

/* Fills in `lull_libfabric` unless that has been done. Only a thread that is joining may call it.
 */
int lull_libfabric_load(void);

#endif
