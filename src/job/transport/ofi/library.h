/*
 * libfabric, loaded when a job first needs it: loading it takes a third of a second, which a job on
 * one host should not pay. All but these calls are inline, through the objects that they return.
 */
#ifndef LULL_JOB_OFI_LIBRARY_H
#define LULL_JOB_OFI_LIBRARY_H

#include "adapters/ofi_source.h"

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

#endif
