/*
 * What each rank tells the others at the join, on its card. A host keeps one copy of all the cards
 * in its shared memory. They lie there in columns, so that the pages for handlers and rails that no
 * rank has are never touched.
 */
#ifndef LULL_JOB_DIRECTORY_H
#define LULL_JOB_DIRECTORY_H

#include "sys/error.h"

#include <lull/job.h>

#include <netinet/in.h>

enum {
    LULL_HANDLER_WORDS = LULL_MAX_HANDLERS / 64,
    LULL_RAIL_ADDRESS_BYTES = 64, /* libfabric's FI_NAME_MAX */
    LULL_MAX_PATHS = LULL_MAX_RAILS
};

/* The family is AF_UNSPEC if there is no address. */
union lull_socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

enum lull_region {
    LULL_REGION_SEGMENT,
    LULL_REGION_CONTROL,
    LULL_REGIONS
};

struct lull_rail_info {
    /* These three are hashes. Rails can reach each other only if they are of one kind. */
    uint32_t kind;
    uint32_t subnet;
    uint32_t name; /* by which LULL_RAILS chose it */
    union lull_socket_address liveness_address;
    _Alignas(uint64_t) char address[LULL_RAIL_ADDRESS_BYTES];
    struct {
        uint64_t base;
        uint64_t key;
    } regions[LULL_REGIONS];
};

struct lull_peer_header {
    /* Later versions keep these two first, so that they can be told that they differ. */
    uint32_t version;
    int32_t error;   /* 0, or why the rank cannot join */
    int32_t leader;  /* the first rank of its host */
    int32_t machine; /* the first rank of its machine: under LULL_TRANSPORT=ofi the two differ */
    uint64_t queue_size;
    uint64_t segment_size;
    uint64_t token; /* random; it heads whatever is sent to the rank */
    int32_t rail_count;
    uint32_t accepts_control_writes;
    char liveness_name[8]; /* the abstract name of a Unix socket */
};

struct lull_peer_info {
    struct lull_peer_header header;
    union {
        uint64_t handlers[LULL_HANDLER_WORDS];
        char error_message[LULL_ERROR_BYTES]; /* with an error */
    };
    struct lull_rail_info rails[LULL_MAX_RAILS];
};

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
    /* The rank's own. */
    struct lull_location *locations;
    int *leaders; /* by host */
    int node_count;
};

size_t lull_directory_bytes(int ranks);
void lull_directory_init(struct lull_directory *directory, void *memory, int ranks);

static inline size_t lull_peer_info_bytes(const struct lull_peer_info *info)
{
    return offsetof(struct lull_peer_info, rails) +
           (size_t)info->header.rail_count * sizeof *info->rails;
}

/* Returns 0 if `rank`, whose card has come as `size` bytes, can join the rank whose card is `own`.
 */
int lull_peer_info_check(const struct lull_peer_info *info, size_t size, int rank,
                         const struct lull_peer_info *own, int own_rank);

void lull_directory_store(struct lull_directory *directory, int rank,
                          const struct lull_peer_info *info);

/* Once every card is stored: works out the hosts, and each rank's place. */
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

/* A rail of this rank's, and the rail of another's that it sends to. */
struct lull_path {
    int own;
    int other;
};

/* Pairs the rails of two ranks, and returns the number of paths. */
int lull_directory_paths(const struct lull_directory *directory, int own, int other,
                         struct lull_path paths[LULL_MAX_PATHS]);

/* Whether the ranks of some host differ in their first device, or in their number of rails. */
bool lull_directory_has_uneven_node(const struct lull_directory *directory);

/* FNV-1a. Start from 0, and pass the result on to add more. */
uint32_t lull_hash(uint32_t hash, const void *bytes, size_t size);

#endif
