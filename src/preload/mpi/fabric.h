/* Hooks an MPI library's reads of its libfabric completion queues. */
#ifndef LULL_MPI_FABRIC_H
#define LULL_MPI_FABRIC_H

#include "preload/common/hooks.h"

/* Offsets in libfabric's structs, in words. They are part of its ABI, so no header is needed. */
enum {
    LULL_FABRIC_OPS = 3,     /* `ops` of a fid_fabric, a fid_domain and a fid_cq */
    LULL_FABRIC_DOMAIN = 1,  /* in fi_ops_fabric */
    LULL_FABRIC_CQ_OPEN = 2, /* in fi_ops_domain */
    LULL_FABRIC_READ = 1     /* in fi_ops_cq */
};

/*
 * Arranges for after_read() to be called after each read of any completion queue that the library
 * opens from now on. Returns false if the library does not use libfabric.
 */
bool lull_fabric_hook(const struct lull_object *library, void (*after_read)(bool found));

#endif
