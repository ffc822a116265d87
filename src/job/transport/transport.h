/*
 * The interface between the job and its transports. A transport delivers packets exactly once, and
 * in order between any two ranks. It adds its own sources to the job's engine, and passes what
 * arrives to transport/receive.h.
 *
 * A rank uses up to two transports: a local one for the ranks of its node, and a network one for
 * all others. The ranks of a node map each other's segments and run collectives in shared memory,
 * so only a network transport has to carry accesses and control messages as well.
 *
 * job/transports.c has the table of transports, and docs/internals/job.md says how to add one.
 */
#ifndef LULL_JOB_TRANSPORT_TRANSPORT_H
#define LULL_JOB_TRANSPORT_TRANSPORT_H

#include "job/job.h"
#include "job/transport/control.h"
#include "job/transport/packet.h"
#include "job/transport/remote_access.h"
#include "job/transport/survey.h"

/* An open transport. An implementation makes this the first member of its own state. */
struct lull_transport {
    /* These are constant once `open` has returned. */
    const struct lull_transport_ops *ops;
    size_t max_packet_size;    /* a larger message is sent in fragments */
    size_t fragment_size;      /* the size of those */
    size_t min_zero_copy_size; /* the smallest packet worth a zero-copy send; 0 if none is */

    /*
     * A network transport maintains the rest. Quiescence relies on its counting a packet as sent
     * before the packet can be handled, and as handled only after the handler has returned.
     */
    LULL_OWN_LINE _Atomic uint64_t packets_sent;
    _Atomic uint64_t packets_handled;
    /*
     * The outgoing control messages that still need this rank to make progress. Once the job
     * `is_leaving`, a message counts until it has arrived.
     */
    atomic_uint pending_control_messages;
    /* The ranks whose puts may land without causing an event. It rises only together with one. */
    atomic_int remote_writers;
    struct lull_control_inbox control_inbox;
};

/*
 * The thread that joins or leaves calls `open`, `start` and `destroy`. Any thread may call the
 * others, also from a callback. Those return no errors, but fail the job instead.
 */
struct lull_transport_ops {
    const char *name; /* the value of LULL_TRANSPORT that selects it */
    bool is_network;

    /*
     * Opens the transport. `info` is the rank's peer info, to which a network transport adds its
     * rails. `memory` is a local transport's `shared_bytes`, zeroed. If it has set `*out`, the job
     * shuts the transport down and destroys it even after a failure.
     */
    int (*open)(lull_job *job, struct lull_peer_info *info, void *memory,
                struct lull_transport **out);
    /* Frees the transport, after the engine has been destroyed. */
    void (*destroy)(struct lull_transport *self);
    /*
     * Sends a packet, and consumes its `header.size` bytes from the cursor. If the receiver has no
     * room, it does nothing and returns false.
     */
    bool (*push)(struct lull_transport *self, int rank, struct lull_packet *packet);
    /*
     * Whether all fragments of a message of `size` bytes fit now, or waiting would free no more
     * room. This is only a hint, since other senders may take the room first.
     */
    bool (*has_room)(struct lull_transport *self, int rank, size_t size);
    /*
     * Arranges to wake the engine when `rank` frees room. The caller then retries its push. It is
     * NULL if freed room always wakes the engine.
     */
    void (*request_room)(struct lull_transport *self, int rank);
    /* Returns the CPU of this host that `rank` last ran on, or -1. It may be NULL. */
    int (*cpu_of)(struct lull_transport *self, int rank);
    /* A sending thread calls this periodically, and makes a pass if it is NULL or returns true. */
    bool (*may_have_input)(struct lull_transport *self);

    /* ---- Only for a local transport ---- */

    /* Returns how much of the node's shared memory it needs. `queue_size` is a power of two. */
    size_t (*shared_bytes)(int members, size_t queue_size);
    /*
     * Whether every packet that has been pushed to this rank has been handled. It sets `*handled`
     * to the number of handled packets, which may wrap.
     */
    bool (*is_idle)(struct lull_transport *self, uint32_t *handled);

    /* ---- Only for a network transport ---- */

    /* Does the work of lull_network_survey(). */
    int (*survey)(struct lull_survey *survey);
    /* Checks that every node can be reached, and adds the sources. The directory is complete. */
    int (*start)(struct lull_transport *self);
    /* Starts an access. The transport ends it with lull_access_finish(). */
    void (*access)(struct lull_transport *self, struct lull_access *access);
    /*
     * Copies a control message and sends it to `rank`, whose transport passes it to
     * lull_control_receive(). It must not wait behind packets for room or for handlers.
     */
    void (*send_control)(struct lull_transport *self, int rank,
                         const struct lull_control_header *header, const void *data);
    /*
     * Returns whether all pushed packets will arrive even if this rank makes no more progress. The
     * caller repeats it, making progress, until it returns true.
     */
    bool (*flush)(struct lull_transport *self);
    /*
     * Stops all traffic permanently, and finishes each access with `status` once the transport no
     * longer uses its memory. Outside a callback it waits for that. It may be called repeatedly.
     */
    void (*shutdown)(struct lull_transport *self, int status);
};

static inline void lull_transport_request_room(struct lull_transport *transport, int rank)
{
    if (transport->ops->request_room != NULL) {
        transport->ops->request_room(transport, rank);
    }
}

/* Shuts the network transport down, if the job has one. */
static inline void lull_job_shutdown_network(lull_job *job, int status)
{
    if (job->network != NULL) {
        job->network->ops->shutdown(job->network, status);
    }
}

#endif
