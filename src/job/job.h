/*
 * A rank's state. The files beside this one each have one job:
 *
 *   join, startup, pmix     finding the other ranks
 *   directory, paths        what each rank has told the others, and which rails lead to it
 *   send, backlog, receive  messages
 *   segment                 put, get and the atomics
 *   collective, step, relay, reduce   the calls; meeting on a host; between hosts; arithmetic
 *   fate, lifeline          the job's failure, and how the kernel reports a death
 *   shm/, ofi/              the transports
 */
#ifndef LULL_JOB_JOB_H
#define LULL_JOB_JOB_H

#include "job/bootstrap/directory.h"
#include "job/bootstrap/startup.h"
#include "job/collectives/collective.h"
#include "job/collectives/inter_node.h"
#include "job/failure/failure.h"
#include "job/failure/liveness.h"
#include "job/messaging/backlog.h"
#include "job/transport/network.h"
#include "job/transport/shm/quick.h"
#include "job/transport/transport.h"
#include "node/node.h"
#include "sys/error.h"
#include "trace/trace.h"

struct lull_job {
    /* Read on every send, and never written, but for the verdict once. */
    LULL_OWN_LINE int rank;
    int size;
    struct lull_rings rings;
    lull_handler_fn *handlers;
    size_t handler_count;
    void *arg;
    lull_engine *engine;
    struct lull_transport *shm;
    struct lull_network *network;  /* NULL in a job on one host */
    _Atomic uint64_t failure_code; /* 0 until the job fails */
    char **segments;               /* by member */
    atomic_uint *abandoned;        /* by rank: blocking accesses that gave up, and are in flight */
    struct lull_directory directory;
    struct lull_node node;
    struct lull_placement placement;
    bool handled_on_host[LULL_MAX_HANDLERS];

    struct lull_backlog backlog;
    struct lull_collectives collectives;
    struct lull_relay relay;
    LULL_OWN_LINE _Atomic uint64_t transfers; /* messages sent in parts */
    LULL_OWN_LINE atomic_size_t accesses;     /* in flight, or with `done` not yet over */
    _Atomic uint64_t accesses_begun;
    LULL_OWN_LINE struct lull_liveness lifelines;
    struct lull_trace_probe probe;
};

static inline bool lull_job_is_local(const lull_job *job, int rank)
{
    return job->rings.by_rank[rank] != NULL;
}

static inline struct lull_transport *lull_job_transport(const lull_job *job, int rank)
{
    return lull_job_is_local(job, rank) ? job->shm : &job->network->transport;
}

static inline bool lull_job_has_failed(const lull_job *job)
{
    return LULL_UNLIKELY(atomic_load_explicit(&job->failure_code, memory_order_relaxed) != 0);
}

/* Whether the rank has neither a backlog nor an access in flight, and their callbacks are over. */
static inline bool lull_job_is_settled(const lull_job *job)
{
    /*
     * Their callbacks begin more of each other, so work could pass from one to the other between
     * the two looks. It can pass to the first only as a new access.
     */
    uint64_t begun = atomic_load(&job->accesses_begun);
    return atomic_load(&job->accesses) == 0 && lull_backlog_is_empty(&job->backlog) &&
           atomic_load(&job->accesses_begun) == begun;
}

/* Returns 0 if the rank can take on more work, or why it cannot. */
static inline int lull_job_admit(const lull_job *job)
{
    if (lull_job_has_failed(job)) {
        return lull_job_status(job, NULL);
    }
    return job->backlog.closed ? lull_fail(-ESHUTDOWN, "the rank is leaving the job") : 0;
}

/* Returns -EINVAL, with a sentence. */
int lull_job_refuse_rank(const lull_job *job, int rank);

/* Has the trace, if there is one, record the rank and its counters. */
void lull_job_trace(lull_job *job);

/* Frees a job that has been built up to any point. It keeps the thread's sentence. */
void lull_job_free(lull_job *job);

#endif
