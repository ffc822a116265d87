/*
 * Copying a block straight from another member's memory, with process_vm_readv(). That saves the
 * copy into shared memory, which is slow between CPUs that share no cache. Containers and Yama
 * often forbid the call, so the caller needs another way too.
 */
#ifndef LULL_JOB_COLLECTIVES_SINGLE_COPY_H
#define LULL_JOB_COLLECTIVES_SINGLE_COPY_H

#include "job/collectives/exchange.h"
#include "job/collectives/intra_node.h"

#define LULL_READ_WITHDRAWN UINT64_C(1)
#define LULL_READ_REFUSED (UINT64_C(1) << 32)

/* A member's state. The job must have only one node. */
struct lull_single_copy {
    bool is_refused; /* the kernel has refused some member's read, and all members know that */
    bool falls_back; /* some member's read has failed in the current call, and all know that */
    uint64_t
        failures; /* this member's in the current call, as the sum of the two constants above */
    /*
     * Readers check this after the data, because a process id means nothing in another PID
     * namespace. It is inverted while the member is outside the call, and its input may therefore
     * be gone.
     */
    _Atomic uint64_t identity;
    pid_t process;
};

/* These bracket each attempt at a call that may offer blocks. */
void lull_single_copy_enter(struct lull_single_copy *self, int rank);

static inline void lull_single_copy_leave(struct lull_single_copy *self)
{
    atomic_store(&self->identity, ~LULL_GET(&self->identity));
}

/* Shows the other members where the blocks for them are. Call it before arriving at a phase. */
void lull_single_copy_offer(struct lull_single_copy *self, const struct lull_intra_node *intra,
                            const struct lull_blocks *inputs);

/* After that phase, reads the block that `rank` has for the caller, or sets `failures`. */
void lull_single_copy_read(struct lull_single_copy *self, const struct lull_intra_node *intra,
                           int rank, struct iovec output);

#endif
