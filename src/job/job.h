/* A rank's state. */
#ifndef LULL_JOB_JOB_H
#define LULL_JOB_JOB_H

#include "host/host.h"
#include "job/backlog.h"
#include "job/collective.h"
#include "job/shm/quick.h"
#include "job/startup.h"
#include "job/transport.h"

/* In shared memory, so that a sender can refuse a handler that its receiver lacks. */
struct lull_handler_set {
    uint64_t bits[LULL_MAX_HANDLERS / 64];
};

struct lull_job {
    /* Read on every send, and never written. */
    LULL_OWN_LINE int rank;
    int size;
    struct lull_rings rings;
    struct lull_transport *transport;
    const struct lull_handler_set *handler_sets; /* by rank */
    lull_handler_fn *handlers;
    void *arg;
    lull_engine *engine;
    struct lull_host host;
    bool handled_everywhere[LULL_MAX_HANDLERS];

    struct lull_backlog backlog;
    struct lull_collectives collectives;
    LULL_OWN_LINE _Atomic uint64_t transfers; /* messages sent in parts */
};

static inline bool lull_job_has_handler(const lull_job *job, int rank, unsigned handler)
{
    return handler < LULL_MAX_HANDLERS &&
           (job->handler_sets[rank].bits[handler / 64] >> handler % 64 & 1) != 0;
}

#endif
