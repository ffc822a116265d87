/*
 * Peer info is what each rank publishes about itself at the join: its handlers, its sizes and the
 * addresses of its rails. The directory holds the peer info of every rank, and each node keeps one
 * copy of it in shared memory. It is stored by column, so that the pages for handlers and rails
 * that no rank has are never touched.
 */
#ifndef LULL_JOB_BOOTSTRAP_DIRECTORY_H
#define LULL_JOB_BOOTSTRAP_DIRECTORY_H

#include "sys/error.h"

#include <lull/job.h>

#include <netinet/in.h>

enum {
    /* Any change to the layout or meaning of anything that ranks share needs a new version. */
    LULL_WIRE_VERSION = 3,
    LULL_HOST_NAME_BYTES = 64, /* HOST_NAME_MAX; such a name need not end in a NUL */
    LULL_HANDLER_WORDS = LULL_MAX_HANDLERS / 64,
    LULL_RAIL_ADDRESS_BYTES = 64 /* libfabric's FI_NAME_MAX */
};

/* The family is AF_UNSPEC if there is no address. */
union lull_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* A rail is one network device that a rank uses. */
struct lull_rail_info {
    /* The first three fields are hashes. */
    uint32_t kind; /* of the provider and address format; only equal kinds can communicate */
    uint32_t subnet;
    uint32_t name;                              /* by which LULL_RAILS selected the device */
    union lull_socket_address liveness_address; /* where the rank listens for liveness sockets */
    _Alignas(uint64_t) char address[LULL_RAIL_ADDRESS_BYTES];
    /* What remote accesses to the rank's segment need. */
    uint64_t segment_base;
    uint64_t segment_key;
};

struct lull_peer_header {
    /* Later releases must keep these two first, so that a mismatch can be reported. */
    uint32_t version;
    int32_t error;       /* 0, or the negative errno that keeps the rank from joining */
    int32_t leader;      /* the first rank of its node */
    int32_t host_leader; /* the first rank of its host; not `leader` under LULL_TRANSPORT=ofi */
    uint64_t queue_size;
    uint64_t segment_size;
    uint64_t token; /* a random number that every frame sent to the rank must carry */
    int32_t rail_count;
    uint32_t handler_count;
    char liveness_name[8]; /* the abstract name of its Unix liveness socket */
    /* Where it listens for liveness sockets if none of its rails has an IP address. */
    union lull_socket_address host_address;
    char host_name[LULL_HOST_NAME_BYTES];
};

struct lull_peer_info {
    struct lull_peer_header header;
    union {
        uint64_t handlers[LULL_HANDLER_WORDS]; /* a bit for each handler that it has */
        char error_message[LULL_ERROR_BYTES];  /* instead, if `header.error` is set */
    };
    struct lull_rail_info rails[LULL_MAX_RAILS]; /* only those in use are published */
};

/* The index of a rank's node in the job, and its member number in that node. */
struct lull_location {
    int node;
    int member;
};

struct lull_directory {
    size_t ranks;
    /* In shared memory. */
    struct lull_peer_header *peers;
    uint64_t *handlers;
    struct lull_rail_info *rails;
    /* In private memory. */
    struct lull_location *locations; /* by rank */
    int *leaders;                    /* by node */
    int node_count;
};

/* The first returns how much shared memory to pass to the second. */
size_t lull_directory_bytes(int ranks);
void lull_directory_init(struct lull_directory *directory, void *memory, int ranks);

static inline size_t lull_peer_info_bytes(const struct lull_peer_info *info)
{
    return offsetof(struct lull_peer_info, rails) +
           (size_t)info->header.rail_count * sizeof *info->rails;
}

/*
 * Validates the `size` bytes of peer info that `rank` has published, and checks that they agree
 * with this rank's `own`. Returns 0, or the error with which the join must fail.
 */
int lull_peer_info_check(const struct lull_peer_info *info, size_t size, int rank,
                         const struct lull_peer_info *own, int own_rank);

void lull_directory_store(struct lull_directory *directory, int rank,
                          const struct lull_peer_info *info);

/* Computes `locations`, `leaders` and `node_count`, once all peer info has been stored. */
int lull_directory_index(struct lull_directory *directory);

void lull_directory_free(struct lull_directory *directory);

static inline bool lull_directory_has_handler(const struct lull_directory *directory, int rank,
                                              unsigned handler)
{
    return handler < LULL_MAX_HANDLERS &&
           (directory->handlers[handler / 64 * directory->ranks + (size_t)rank] >> handler % 64 &
            1) != 0;
}

static inline const struct lull_rail_info *
lull_directory_rail(const struct lull_directory *directory, int rank, int rail)
{
    return &directory->rails[(size_t)rail * directory->ranks + (size_t)rank];
}

/* The FNV-1a hash. Start with a `hash` of 0, or pass an earlier result to add more bytes. */
uint32_t lull_hash(uint32_t hash, const void *bytes, size_t size);

#endif
