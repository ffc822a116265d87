/*
 * Chooses how a sender copies large data into a receiver's ring. If the two CPUs share a cache,
 * memcpy() is fastest. If they do not, memcpy() must first take each line from the receiver's
 * cache, and non-temporal stores, which bypass the caches, are about twice as fast.
 *
 * Ranks migrate, and a virtual machine cannot see which of its CPUs share a cache. So the sender
 * periodically runs a trial that times both methods, and a saturating counter of the outcomes picks
 * one. docs/internals/job.md has the measurements that justify this.
 */
#ifndef LULL_JOB_TRANSPORT_SHM_COPY_H
#define LULL_JOB_TRANSPORT_SHM_COPY_H

#include "job/transport/packet.h"
#include "sys/cpu.h"

/* For a smaller copy, the fence after the non-temporal stores costs as much as they save. */
#define LULL_MIN_BYPASS_BYTES 2048

/*
 * A rank has one for each receiver, initially zero. It affects only speed, so threads may overwrite
 * each other's updates.
 */
struct lull_copier {
    LULL_OWN_LINE atomic_size_t bytes_until_trial;
    atomic_uint votes; /* a saturating count of the trials that bypassing has won */
};

bool lull_copier_bypasses(const struct lull_copier *copier);

/* Records a trial: the times that the two methods took for the same number of bytes. */
void lull_copier_vote(struct lull_copier *copier, uint64_t plain_ticks, uint64_t bypassing_ticks);

/* Does what lull_cursor_copy() does, with the method that the copier currently favours. */
void lull_copier_copy(struct lull_copier *copier, struct lull_cursor *cursor, char *to,
                      size_t size);

#endif
