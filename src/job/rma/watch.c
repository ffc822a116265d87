/* Sets a rank's `watches_segment`, and sends the message that wakes it. */
#include "job/rma/watch.h"

#include "job/transport/transport.h"
#include "node/doorbell.h"

static bool watch_segment(void *arg)
{
    const lull_job *job = arg;
    atomic_bool *flag = &job->node.members[job->node.self].watches_segment;
    /* Every access reads the flag, so its cache line is written only if it has to change. */
    if (!atomic_load(flag)) {
        atomic_store(flag, true);
    }
    /* Pairs with the fence of an access, as watch.h describes. */
    lull_fence();
    return job->network == NULL || atomic_load(&job->network->remote_writers) == 0;
}

void lull_watch_open(lull_job *job)
{
    if (lull_job_segment(job) == NULL) {
        return;
    }
    const struct lull_outside_writers writers = {.prepare = watch_segment, .arg = job};
    lull_engine_set_outside_writers(job->engine, &writers);
}

void lull_watch_wake(lull_job *job, int rank)
{
    struct lull_node_member *member = &job->node.members[job->directory.locations[rank].member];
    struct lull_packet packet = {.header = {.sender = job->rank, .handler = LULL_HANDLER_NOTHING}};
    if (atomic_exchange(&member->watches_segment, false) &&
        !job->local->ops->push(job->local, rank, &packet)) {
        /* A long handler may be keeping the queue full although nothing is left to handle. */
        lull_doorbell_wake(&job->node, job->directory.locations[rank].member);
    }
}
