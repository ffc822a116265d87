/*
 * How large data is copied into a rank's queue. Where the two CPUs share a cache, a plain copy is
 * the quickest. Where they do not, it must first take each line from the receiver, and one that
 * bypasses the caches is several times quicker. Ranks move, and a guest cannot see which CPUs share
 * a cache, so a sender times both ways now and then.
 */
#ifndef LULL_JOB_SHM_COPY_H
#define LULL_JOB_SHM_COPY_H

#include "job/transport/packet.h"
#include "sys/cpu.h"

/* Below this, the fence after a copy that bypasses costs what it saves. */
#define LULL_LEAST_BYPASS_BYTES 2048

/* One for each receiver, zeroed. It steers only the speed, so threads may overwrite each other. */
struct lull_copier {
    LULL_OWN_LINE atomic_size_t until_trial; /* bytes */
    atomic_uint votes;                       /* for bypassing */
};

bool lull_copier_bypasses(const struct lull_copier *copier);

/* Takes in how long the two ways took for the same number of bytes. */
void lull_copier_vote(struct lull_copier *copier, uint64_t plain_ticks, uint64_t bypassing_ticks);

/* As lull_cursor_copy(). */
void lull_copier_take(struct lull_copier *copier, struct lull_cursor *cursor, char *to,
                      size_t size);

#endif
