/* Start-up: how a process learns its place in the job, and reaches ranks on other hosts. */
#ifndef LULL_JOB_STARTUP_H
#define LULL_JOB_STARTUP_H

#include "job/bootstrap/directory.h"

enum {
    LULL_JOB_NAME_BYTES = 80,
    /* Of everything that ranks share. Any change to its layout or meaning takes a new number. */
    LULL_WIRE_VERSION = 2
};

struct lull_placement {
    unsigned join_number; /* how many jobs the process has joined before */
    int rank;
    int size;
    /* The ranks on this machine, in order. They meet by the name. */
    int *local_ranks;
    int local_count;
    int local_index; /* among them */
    char name[LULL_JOB_NAME_BYTES];
    const struct lull_launcher *launcher; /* NULL until there is something to close */
    void *state;                          /* the launcher's */
};

/* Only a job on several hosts needs the first three. */
struct lull_launcher {
    /* Returns once every rank has published its card. */
    int (*publish)(struct lull_placement *placement, const struct lull_peer_info *info,
                   uint64_t deadline);
    /* Returns the size that the card was published with. */
    int (*lookup)(struct lull_placement *placement, int rank, struct lull_peer_info *info);
    /* Returns once every rank has called it, and from then on reports deaths to `job`. */
    int (*confirm)(struct lull_placement *placement, lull_job *job, uint64_t deadline);
    /* Asks for every rank to be ended. */
    void (*abort)(struct lull_placement *placement, int status);
    void (*close)(struct lull_placement *placement);
};

/* Fills in the rest from `join`. The caller frees `neighbours`, even on failure. */
int lull_startup_place(struct lull_placement *placement);

/* The same, under a launcher that speaks PMIx. */
int lull_pmix_place(struct lull_placement *placement);

#endif
