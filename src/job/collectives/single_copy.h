/*
 * Copying a block straight from another member's memory, with process_vm_readv(). That saves the
 * copy into shared memory, which is slow between CPUs that share no cache. Containers and Yama
 * often forbid the call, so the caller needs another way too.
 */
#ifndef LULL_JOB_COLLECTIVES_SINGLE_COPY_H
#define LULL_JOB_COLLECTIVES_SINGLE_COPY_H

#include "job/collectives/exchange.h"
#include "job/collectives/intra_node.h"

/* A member's state. The job must have only one node. */
struct lull_single_copy {
    bool is_refused; /* some member has failed to read, and all members know that */
    bool has_failed; /* this member has */
    /* Readers check this, because a process id means nothing in another PID namespace. */
    uint64_t identity;
    pid_t process;
};

/* Shows the other members where the blocks for them are. Call it before arriving at a phase. */
void lull_single_copy_offer(struct lull_single_copy *self, const struct lull_intra_node *intra,
                            const struct lull_blocks *inputs);

/* After that phase, reads the block that `rank` has for the caller, or sets `has_failed`. */
void lull_single_copy_read(struct lull_single_copy *self, const struct lull_intra_node *intra,
                           int rank, struct iovec output);

#endif
