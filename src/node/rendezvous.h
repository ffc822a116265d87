/*
 * The rendezvous: how the processes of one host find each other by a name, and come to share memory
 * and doorbells. Every member calls lull_rendezvous_begin(), then the same sequence of the other
 * calls, and last lull_rendezvous_finish().
 */
#ifndef LULL_NODE_RENDEZVOUS_H
#define LULL_NODE_RENDEZVOUS_H

#include "node/node.h"

struct lull_rendezvous {
    const char *name;  /* of the leader's socket; at most 80 bytes */
    const char *group; /* the name in the launcher's exit notices (node/socket.h), or NULL */
    int self;
    int count;
    /* By member: its number in error messages and exit notices. NULL means the member's own. */
    const int *ranks;
    size_t area_bytes;
    /* The members must agree on the version of the area's layout, and on one parameter of it. */
    uint32_t version;
    uint64_t parameter;
    const char *parameter_name; /* for the error message */
};

/* Returns once the caller has the memory and the doorbells. On failure the node is left closed. */
int lull_rendezvous_begin(struct lull_node *node, const struct lull_rendezvous *rendezvous,
                          uint64_t deadline);

/* Returns once every member has called it. Fails if one has disconnected or died instead. */
int lull_rendezvous_barrier(struct lull_node *node, uint64_t deadline);

/* Maps `bytes` more of shared memory at `extension`. Each member calls it once, with one size. */
int lull_rendezvous_extend_memory(struct lull_node *node, size_t bytes);

/* A last barrier, after which it disconnects the node. */
int lull_rendezvous_finish(struct lull_node *node, uint64_t deadline);

#endif
