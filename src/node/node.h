/*
 * The processes of one job on one host, called members: how they meet, share memory, see where the
 * others run, and wake each other. A member's number here need not be its rank in the job.
 */
#ifndef LULL_HOST_HOST_H
#define LULL_HOST_HOST_H

#include "sys/cpu.h"
#include "sys/futex.h"
#include "wait/wake_cost.h"

#include <lull/job.h>

#include <sched.h>

/* In shared memory. */
struct lull_node_member {
    LULL_OWN_LINE atomic_uint cpu; /* where it last ran, plus one; written only on a change */
    LULL_OWN_LINE struct lull_last_wake wake_note;
};

/* In shared memory: the members that want their bell rung when something happens. */
struct lull_doorbell_subscribers {
    LULL_OWN_LINE atomic_bool any; /* may safely be set for too long */
    LULL_OWN_LINE _Atomic uint64_t bits[LULL_MAX_HOST_RANKS / 64];
};

struct lull_node {
    int self;
    int count;
    struct lull_node_member *members;
    void *area;     /* the caller's part of the shared memory: zeroed, and aligned to a page */
    int *doorbells; /* each member's eventfd; never read, so watch it edge-triggered */
    int *links;     /* sockets to other members, until the meeting is confirmed */
    int memory;     /* the memfd, until then too */
    size_t mapped_bytes;
    const int *ranks; /* the meeting's */
    void *extension;
    size_t extension_bytes;
};

/* The largest page of any kernel, so that no layout depends on it. */
#define LULL_NODE_PAGE_BYTES ((size_t)65536)

static inline size_t lull_round_to_pages(size_t bytes)
{
    return (bytes + LULL_NODE_PAGE_BYTES - 1) / LULL_NODE_PAGE_BYTES * LULL_NODE_PAGE_BYTES;
}

struct lull_rendezvous {
    const char *name; /* at most 80 bytes */
    const char *job;  /* by which the launcher announces exits (node/socket.h), or NULL */
    int self;
    int count;
    const int *ranks; /* what sentences call the members, until the confirmation; or NULL */
    size_t area_bytes;
    /* The members must agree on the version of the area's layout, and on what sizes it. */
    uint32_t version;
    uint64_t shape;
    const char *shape_name;
};

/* Returns when this member has the memory and the bells. On failure there is nothing to close. */
int lull_rendezvous_begin(struct lull_node *host, const struct lull_rendezvous *meeting,
                          uint64_t deadline);

/* Returns when every member has called it, and fails if one has closed or died instead. */
int lull_rendezvous_barrier(struct lull_node *host, uint64_t deadline);

/* Maps `bytes` more of shared memory at `extension`. Each member calls it once, with the same size.
 */
int lull_rendezvous_extend_memory(struct lull_node *host, size_t bytes);

/* The last lull_rendezvous_barrier(). No member can extend the memory after it. */
int lull_rendezvous_finish(struct lull_node *host, uint64_t deadline);

/* Makes the others' next lull_rendezvous_barrier() fail. The memory stays. */
void lull_node_disconnect(struct lull_node *host);

void lull_node_close(struct lull_node *host);

void lull_doorbell_wake(const struct lull_node *host, int member);

/* Adds the caller to the set, and fences. Look at the condition once more afterwards. */
void lull_doorbell_subscribe(const struct lull_node *host,
                             struct lull_doorbell_subscribers *ringers);

void lull_doorbell_wake_subscribers(const struct lull_node *host,
                                    struct lull_doorbell_subscribers *ringers);

/* Rings and empties the set. A seq_cst write of the condition comes first. */
static inline void lull_doorbell_notify(const struct lull_node *host,
                                        struct lull_doorbell_subscribers *ringers)
{
    if (LULL_UNLIKELY(atomic_load(&ringers->any))) {
        lull_doorbell_wake_subscribers(host, ringers);
    }
}

/* Where the member last ran, or -1. */
static inline int lull_node_cpu_of(const struct lull_node *host, int member)
{
    return (int)atomic_load_explicit(&host->members[member].cpu, memory_order_relaxed) - 1;
}

static inline void lull_node_publish_cpu(const struct lull_node *host)
{
    int cpu = sched_getcpu();
    if (LULL_UNLIKELY(lull_node_cpu_of(host, host->self) != cpu)) {
        atomic_store_explicit(&host->members[host->self].cpu, (unsigned)(cpu + 1),
                              memory_order_relaxed);
    }
}

#endif
