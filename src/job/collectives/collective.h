/* The collective calls, each a series of steps (job/collectives/intra_node.h) that can be resumed.
 */
#ifndef LULL_JOB_COLLECTIVE_H
#define LULL_JOB_COLLECTIVE_H

#include "job/collectives/intra_node.h"

struct lull_collectives {
    LULL_OWN_LINE atomic_bool busy;
    /* The rest belongs to the thread that set `busy`. */
    uint32_t call;   /* the signature of the one that has begun and not ended, or 0 */
    size_t offset;   /* how many of its bytes are done */
    bool has_inputs; /* the members have copied in the next bytes of an allreduce */
    bool has_last_wave;
    uint64_t last_wave;
    struct lull_steps steps;
};

/* Sets `busy`, or returns -EBUSY or -EDEADLK. */
int lull_collectives_claim(struct lull_collectives *collectives);

/* With `busy` set: quiesces, and returns once no other rank needs anything more of this one. */
int lull_collectives_finish(lull_job *job, uint64_t deadline);

#endif
