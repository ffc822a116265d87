/*
 * The interface to whatever started the job's processes. A launcher gives each process its place in
 * the job, carries peer info between hosts during the join, and may report that a rank has died.
 */
#ifndef LULL_JOB_BOOTSTRAP_LAUNCHER_H
#define LULL_JOB_BOOTSTRAP_LAUNCHER_H

#include "job/bootstrap/directory.h"
#include "node/node.h"

enum {
    LULL_JOB_NAME_BYTES = 80
};

struct lull_placement;

/* The state of a launcher that is built on an all-gather; see allgather.h. */
struct lull_allgather {
    /* Stores every rank's `size` bytes of `input` in `output`, in the order of the ranks. */
    int (*run)(struct lull_placement *placement, const void *input, void *output, size_t size,
               uint64_t deadline);
    void (*abort)(int status);       /* optional */
    const lull_job_options *options; /* if they supply the all-gather; valid during the join */
    void *gathered;                  /* the output of the last call */
    size_t stride;                   /* and its `size` */
};

/* A process's place in its job. */
struct lull_placement {
    /* The caller sets these. */
    unsigned join_number;                  /* how many jobs the process has joined before */
    void (*on_death)(void *arg, int rank); /* optional; runs on a thread of the launcher's */
    void *arg;

    int rank;
    int size;
    int *local_ranks; /* the ranks on this host, in ascending order */
    int local_count;
    int local_index;                      /* of this rank in `local_ranks` */
    char name[LULL_JOB_NAME_BYTES];       /* of the local ranks' rendezvous */
    const struct lull_launcher *launcher; /* NULL until there is something to close */

    /* Private to the launcher. */
    union {
        struct lull_node exchange;   /* `lull run`: holds all peer info until `confirm` */
        struct lull_placement *next; /* PMIx: in the list of placements that get `on_death` calls */
        struct lull_allgather allgather;
    };
};

/* Only a job with more than one node calls the first three. */
struct lull_launcher {
    /* Publishes this rank's peer info, and returns once every rank has done so. */
    int (*publish)(struct lull_placement *placement, const struct lull_peer_info *info,
                   uint64_t deadline);
    /* Copies out the peer info of `rank`, and returns the size that it was published with. */
    int (*lookup)(struct lull_placement *placement, int rank, struct lull_peer_info *info);
    /* A barrier of all ranks. From this call until `close`, the launcher may call `on_death`. */
    int (*confirm)(struct lull_placement *placement, uint64_t deadline);
    /* Asks the launcher to terminate every rank. */
    void (*abort)(struct lull_placement *placement, int status);
    void (*close)(struct lull_placement *placement);
};

#endif
