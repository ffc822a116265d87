/*
 * The data structures that the modules of the libfabric transport share. ofi.c explains how the
 * transport works.
 *
 * One mutex guards all mutable state, apart from the few fields that say otherwise. It is never
 * held across a callback of the user's.
 */
#ifndef LULL_JOB_TRANSPORT_OFI_TYPES_H
#define LULL_JOB_TRANSPORT_OFI_TYPES_H

#include "job/transport/ofi/wire.h"

#include <pthread.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>

/*
 * There are two sizes of receive buffer. A frame that fits the small one is sent untagged, and
 * ofi_rxm sends it eagerly. A larger frame is tagged with its sender's rank, and matches a large
 * buffer.
 */
#define LULL_SMALL_FRAME_BYTES ((size_t)16 << 10)
#define LULL_OFI_MAX_PACKET_BYTES ((size_t)1 << 20)
#define LULL_LARGE_FRAME_BYTES (LULL_OFI_MAX_PACKET_BYTES + LULL_LINE_BYTES)

/* An operation that needs a larger buffer than this gets a whole large frame from a pool. */
#define LULL_OFI_MAX_MALLOC_BYTES ((size_t)96 << 10)

enum lull_operation_kind {
    LULL_OPERATION_FRAME,     /* sends a frame */
    LULL_OPERATION_PIECE,     /* writes or reads one piece of a put or a get */
    LULL_OPERATION_READ_BACK, /* reads the end of a piece that was put; see workarounds.h */
    LULL_OPERATION_ATOMIC,    /* is never posted; it stands for an atomic awaiting its reply */
    LULL_OPERATION_RECEIVE    /* receives a frame, or holds one that has been received */
};

/* One libfabric operation, followed by the buffer that it sends from or receives into. */
struct lull_operation {
    struct fi_context2 context;
    struct lull_operation *next; /* an operation is on at most one list */
    struct lull_operation *previous;
    enum lull_operation_kind kind;
    bool blocks_flush;   /* it carries packets, or confirms that injected ones have been sent */
    bool is_control;     /* it counts in `pending_control_messages` */
    bool needs_delivery; /* it must not complete before it has arrived */
    bool is_bounced;     /* a piece that goes through `bytes` instead of the user's memory */
    bool has_waited;     /* a large frame that starvation.c has seen before */
    bool is_reserved;    /* a large receive for `rank` alone; see starvation.h */
    int rank;
    int path;              /* the index of its route in the peer */
    unsigned packet_flags; /* of all the packets in a received frame together */
    uint32_t sequence;     /* of an atomic; or the rail's `large_receives` at a reservation */
    size_t size;           /* on the wire */
    size_t capacity;       /* of `bytes` */
    struct lull_access *access;
    struct iovec zero_copy_data;    /* the user's data, which follows `bytes` on the wire */
    atomic_size_t *zero_copy_sends; /* the counter of a zero-copy packet, or NULL */
    size_t offset;                  /* of a piece in its access */
    _Alignas(max_align_t) char bytes[];
};

/* A doubly linked list. */
struct lull_operations {
    struct lull_operation *first;
    struct lull_operation *last;
};

/* The tables of operations that replace those of a verbs rail's queues. See disconnect.h. */
struct lull_queue_filter {
    struct fi_ops_eq event_ops;
    struct fi_ops_cq completion_ops;
    __typeof__(fi_eq_read) *read_event; /* the provider's own, as is the next */
    __typeof__(fi_cq_read) *read_completions;
    atomic_bool has_lost_connection; /* used without the mutex */
    bool has_timer;                  /* guarded by the lock of the rail's source */
};

/* One network device: a reliable, unconnected endpoint and its completion queue. */
struct lull_rail {
    struct lull_ofi *ofi;
    struct lull_rail_stats *stats;
    struct fi_info *info;
    struct fid_fabric *fabric;
    struct fid_domain *domain;
    struct fid_av *av;
    struct fid_cq *cq;
    struct fid_ep *endpoint;
    struct fid_mr *segment;
    lull_source *source;
    struct lull_operations posted; /* those that the provider has accepted and not completed */
    size_t reserved_count;         /* how many of them are reserved receives */
    uint32_t large_receives;       /* how many have completed into buffers that were not reserved */
    size_t posted_count;           /* how many of them are not receives */
    bool is_verbs;                 /* ofi_rxm over verbs, whose device works while nobody polls */
    struct lull_queue_filter filter;
};

/* How to reach a peer over one path. */
struct lull_route {
    struct lull_rail *rail;
    const struct lull_rail_info *remote;
    fi_addr_t address;
    uint64_t bulk_bytes; /* of the large operations that have been assigned to it */
};

/* A rank on another node. It is created when either rank first addresses the other. */
struct lull_ofi_peer {
    int rank;

    /* Sending. All counters wrap, and the byte counters count the records of packets. */
    uint32_t frames_sent; /* those with packets */
    uint32_t bytes_sent;
    uint32_t bytes_credited; /* how many of those the peer has reported as handled */
    uint32_t atomics_sent;
    unsigned burst;            /* the latest burst that included a send to this peer */
    unsigned burst_sends;      /* how many sends to it that burst has had */
    bool is_pending;           /* it is in `pending_peers` */
    uint8_t unconfirmed_paths; /* a bit for each path with packets injected since the last flush */
    uint8_t requesting_paths;  /* a bit for each path on which it has requested a buffer */
    uint8_t reserved_rails;    /* a bit for each own rail that has a buffer reserved for it */
    bool has_recent_put;       /* see writers.h, as for the next two */
    uint32_t writer_frames_sent;
    struct lull_ofi_peer *next_announced;
    struct lull_ofi_peer *next_pending;
    struct lull_ofi_peer *next_unconfirmed;
    struct lull_operation *batch;      /* a frame that is still collecting packets */
    struct lull_operations send_queue; /* waiting for the provider to have room */
    struct lull_operations atomics;    /* waiting for their replies */

    /* Receiving. */
    uint32_t next_sequence; /* of the frame that is to be delivered next */
    uint32_t last_writer_frame;
    uint32_t bytes_handled;
    uint32_t bytes_reported;             /* how many of those have been returned as credit */
    struct lull_operations out_of_order; /* frames that have overtaken another, sorted */

    unsigned posted_count; /* operations that the provider holds, on all routes together */
    int route_count;
    struct lull_route routes[];
};

struct lull_ofi {
    struct lull_transport transport;

    /* Constant after the join. */
    LULL_OWN_LINE lull_job *job;
    struct lull_wire_limits limits;
    uint32_t window; /* the most bytes of records that may await handling at one peer */
    bool has_uneven_node;
    struct fi_info *offers; /* the list from fi_getinfo(), which holds the rails' `info` */

    /* Every pass reads this without the mutex. It says whether lull_ofi_deliver() has work. */
    LULL_OWN_LINE atomic_bool has_work;

    LULL_OWN_LINE pthread_mutex_t mutex;
    LULL_OWN_LINE int shutdown_status; /* 0 until the transport is shut down */
    unsigned burst;                    /* counts the runs of sends that have no pause in them */
    uint64_t last_send_ticks;
    struct lull_ofi_peer **peers;            /* by rank */
    struct lull_ofi_peer *pending_peers;     /* those that have a batch or a send queue */
    struct lull_ofi_peer *unconfirmed_peers; /* those that have `unconfirmed_paths` */
    size_t unflushed_frames;                 /* the operations that have `blocks_flush` */
    struct lull_operations delivery_queue;   /* frames of packets, in order for each sender */
    struct lull_operations pool;             /* unused operations with a large frame's buffer */
    unsigned pool_count;
    lull_timer *timer; /* see starvation.h */
    bool is_timer_set;
    lull_timer *writer_timer; /* see writers.h */
    struct lull_ofi_peer *announced_peers;
    int released_rails;
    bool has_leaked_operations; /* see workarounds.h */
    struct lull_ofi *next_leaked;
    struct lull_rail rails[LULL_MAX_RAILS];

    /* Guarded by the lock of the source that runs the handlers. */
    LULL_OWN_LINE struct lull_reassembly *reassemblies;
};

static inline void lull_ofi_lock(struct lull_ofi *ofi)
{
    pthread_mutex_lock(&ofi->mutex);
}

/* Brings `has_work` up to date, and unlocks. */
static inline void lull_ofi_unlock(struct lull_ofi *ofi)
{
    bool has_work = ofi->shutdown_status == 0 &&
                    (ofi->delivery_queue.first != NULL || ofi->pending_peers != NULL);
    if (atomic_load_explicit(&ofi->has_work, memory_order_relaxed) != has_work) {
        atomic_store_explicit(&ofi->has_work, has_work, memory_order_relaxed);
    }
    pthread_mutex_unlock(&ofi->mutex);
}

/*
 * Use this after posting from outside the transport's own sources. Posting may undo the arming of a
 * completion queue, so a thread that sleeps on the engine has to wake and arm it again.
 */
static inline void lull_ofi_unlock_and_notify(struct lull_ofi *ofi)
{
    lull_ofi_unlock(ofi);
    lull_engine_notify(ofi->job->engine);
}

/* Writers hold the mutex, so no atomic addition is needed. Readers do not hold it. */
static inline void lull_ofi_count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

#endif
