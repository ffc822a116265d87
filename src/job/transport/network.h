/*
 * The transport between hosts, and what it does besides carrying packets. Any thread may make these
 * calls. What goes wrong in them fails the job.
 */
#ifndef LULL_JOB_NETWORK_H
#define LULL_JOB_NETWORK_H

#include "job/bootstrap/directory.h"
#include "job/collectives/inter_node.h"
#include "job/rma/segment.h"
#include "job/transport/transport.h"

enum {
    LULL_RAIL_COUNTERS = LULL_RAIL_SENDS + 1,
    LULL_RAIL_NAME_BYTES = 128
};

struct lull_rail_view {
    char name[LULL_RAIL_NAME_BYTES];
    _Atomic uint64_t counters[LULL_RAIL_COUNTERS];
};

struct lull_network {
    struct lull_transport transport;
    /* Once the directory is complete: checks that each host can be reached, and adds the sources.
     */
    int (*start)(struct lull_network *self);
    /* Begins an access, and ends it with lull_access_finish(). */
    void (*access)(struct lull_network *self, struct lull_access *access);
    /* Has `rank` call lull_control_receive() with a copy. It is neither a packet nor held up by
     * any. */
    void (*send_control)(struct lull_network *self, int rank,
                         const struct lull_control_header *note, const void *data);
    /* Returns whether no packet needs this rank's progress any more. Ask until it is so. */
    bool (*flush)(struct lull_network *self);
    /*
     * Stops all traffic for good, and ends the accesses with `status` once their memory is free.
     * Outside callbacks it waits for that.
     */
    void (*shutdown)(struct lull_network *self, int status);

    bool has_joined; /* so there may be traffic */

    LULL_OWN_LINE _Atomic uint64_t packets_sent;
    _Atomic uint64_t packets_handled;
    /* Once the rank has quiesced in order to leave, others may close their ends at any time. */
    atomic_bool leaving;
    /* The notes that still need this rank's progress; while leaving, those that have not arrived.
     */
    atomic_uint pending_control_messages;
    struct lull_rail_view rails[LULL_MAX_RAILS];
};

/*
 * Loads libfabric, opens the rails, registers the segment and fills in the card's rails. It sets
 * the job's `network`, which the caller shuts and destroys even on failure.
 */
int lull_network_open(lull_job *job, struct lull_peer_info *info);

#endif
