/*
 * A node is a group of processes on one host, called its members, that share one block of memory
 * and can wake each other. Members are numbered from 0, and member 0 is the leader.
 * node/rendezvous.h sets a node up, and node/doorbell.h wakes a member.
 */
#ifndef LULL_NODE_NODE_H
#define LULL_NODE_NODE_H

#include "sys/cpu.h"
#include "wait/wake_cost.h"

#include <sched.h>

enum {
    LULL_NODE_LEADER = 0,
    LULL_NODE_MAX_MEMBERS = 4096
};

/* The largest page size of any kernel, so that no shared layout depends on the real one. */
#define LULL_NODE_PAGE_BYTES ((size_t)65536)

/* The shared memory starts with one of these for each member. */
struct lull_node_member {
    /* The CPU that the member last ran on, plus one. The member writes it only when it changes. */
    LULL_OWN_LINE atomic_uint cpu;
    /* Written by whoever wakes the member, which reads it to measure the cost of a wake-up. */
    LULL_OWN_LINE struct lull_last_wake last_wake;
    /* The member sets this to be woken when its segment is next written; see job/rma/watch.h. */
    LULL_OWN_LINE atomic_bool watches_segment;
};

/* One member's view of its node. */
struct lull_node {
    int self;
    int count;
    struct lull_node_member *members;
    void *area;          /* the caller's part of the shared memory: zeroed and page-aligned */
    int *doorbells;      /* an eventfd for each member */
    int *sockets;        /* by member; -1 if there is none, and after the rendezvous */
    int memory_fd;       /* the memfd; -1 after the rendezvous */
    size_t mapped_bytes; /* of `members` and `area` together */
    const int *ranks;    /* by member: the number that error messages call it by; may be NULL */
    void *extension;     /* the memory that lull_rendezvous_extend_memory() has added */
    size_t extension_bytes;
};

static inline size_t lull_round_to_pages(size_t bytes)
{
    return (bytes + LULL_NODE_PAGE_BYTES - 1) / LULL_NODE_PAGE_BYTES * LULL_NODE_PAGE_BYTES;
}

/*
 * Allocates the tables of a node whose `self` and `count` are set, and creates the caller's own
 * doorbell. The caller closes the node even if this fails.
 */
int lull_node_init(struct lull_node *node, size_t area_bytes);

/* Sets the size of `memory_fd`. */
int lull_node_resize(const struct lull_node *node, size_t bytes);

/* Maps a part of `memory_fd`, which core dumps leave out. Returns NULL and sets errno on failure.
 */
void *lull_node_map_range(const struct lull_node *node, size_t offset, size_t bytes);

/* Maps `memory_fd`, and sets `members` and `area`. */
int lull_node_map(struct lull_node *node);

/*
 * Closes the sockets and the memfd, so that the other members' next lull_rendezvous_barrier()
 * fails. The memory stays mapped, and the doorbells go on working.
 */
void lull_node_disconnect(struct lull_node *node);

/* Releases everything and zeroes the node. Closing a zeroed node does nothing. */
void lull_node_close(struct lull_node *node);

/* Returns the CPU that the member last published, or -1. */
static inline int lull_node_cpu_of(const struct lull_node *node, int member)
{
    return (int)atomic_load_explicit(&node->members[member].cpu, memory_order_relaxed) - 1;
}

static inline void lull_node_publish_cpu(const struct lull_node *node)
{
    int cpu = sched_getcpu();
    if (LULL_UNLIKELY(lull_node_cpu_of(node, node->self) != cpu)) {
        atomic_store_explicit(&node->members[node->self].cpu, (unsigned)(cpu + 1),
                              memory_order_relaxed);
    }
}

#endif
