/* Watching a library read its libfabric completion queues. */
#ifndef LULL_MPI_FABRIC_H
#define LULL_MPI_FABRIC_H

#include "preload/common/hooks.h"

/* The places in libfabric's structs, in words. They are part of its ABI. */
enum {
    LULL_FABRIC_OPS = 3,     /* `ops` of a fid_fabric, a fid_domain and a fid_cq */
    LULL_FABRIC_DOMAIN = 1,  /* in fi_ops_fabric */
    LULL_FABRIC_CQ_OPEN = 2, /* in fi_ops_domain */
    LULL_FABRIC_READ = 1     /* in fi_ops_cq */
};

/* Calls after_read() for the queues that it opens from now on. False if it has no libfabric. */
bool lull_fabric_hook(const struct lull_object *library, void (*after_read)(bool found));

#endif
