/* The barrier and quiescence, among the ranks of one host. */
#ifndef LULL_JOB_COLLECTIVE_H
#define LULL_JOB_COLLECTIVE_H

#include "host/host.h"
#include "wait/census.h"
#include "wait/tree.h"

/* One rank's view of a barrier in shared memory. */
struct lull_rendezvous {
    struct lull_tree tree;
    struct lull_ringers *sleepers;
    struct lull_census_row *rows;
    uint64_t phase; /* the last that the rank arrived at */
    bool arrived;   /* and has not seen it complete */
    unsigned home;
};

struct lull_collectives {
    LULL_OWN_LINE atomic_bool busy;
    /* The rest belongs to the thread that set `busy`. */
    struct lull_rendezvous barrier;
    struct lull_rendezvous waves;
    struct lull_report *reports; /* in shared memory, by member */
    bool has_last_wave;
    uint64_t last_wave;
};

size_t lull_collectives_bytes(int members);
void lull_collectives_init(struct lull_collectives *collectives, void *memory, int members);

/* Sets `busy`, or returns -EBUSY or -EDEADLK. */
int lull_collectives_claim(struct lull_collectives *collectives);

/* With `busy` set. */
int lull_collectives_quiesce(lull_job *job, uint64_t deadline);

#endif
