/*
 * Waking a rank that waits for a put or an atomic from its own node.
 *
 * Before a wait of the application's sleeps on the job's engine, it sets the rank's
 * `watches_segment` and then checks its condition once more. An access writes the segment and then
 * reads that flag. Each side has a fence between its write and its read, so at least one sees the
 * other's write. Whoever clears the flag sends the rank an empty message. Like any event, that
 * makes the waits check their conditions again, and set the flag again before their next sleep.
 *
 * lull's own waits do not set the flag, so a rank in a barrier sleeps through any number of puts.
 * tests/models/spin/watch.pml checks the protocol.
 */
#ifndef LULL_JOB_RMA_WATCH_H
#define LULL_JOB_RMA_WATCH_H

#include "job/job.h"

/* Makes waits on the job's engine watch the rank's segment, if it has one. */
void lull_watch_open(lull_job *job);

/* Whether a rank of this node needs lull_watch_wake(). The caller has written, and then fenced. */
static inline bool lull_watch_is_set(const lull_job *job, int rank)
{
    return atomic_load(&job->node.members[job->directory.locations[rank].member].watches_segment);
}

void lull_watch_wake(lull_job *job, int rank);

#endif
