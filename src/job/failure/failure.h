/*
 * The failure of a job. A job fails at most once. Its failure code is a single word, so any thread
 * can set it with one compare-and-swap, and every rank that receives it builds the same error
 * message from it.
 */
#ifndef LULL_JOB_FAILURE_FAILURE_H
#define LULL_JOB_FAILURE_FAILURE_H

#include "job/job.h"
#include "sys/error.h"

/* Failure codes travel between ranks, so these values are part of the wire format. */
enum lull_cause {
    LULL_CAUSE_NONE,
    LULL_CAUSE_DIED,        /* the rank's liveness socket closed with no announcement */
    LULL_CAUSE_LAUNCHER,    /* the launcher reported the rank's death */
    LULL_CAUSE_NETWORK,     /* an operation towards the rank failed; the detail is an errno */
    LULL_CAUSE_LEFT,        /* the rank left although lull_job_leave() had failed */
    LULL_CAUSE_ABORTED,     /* the detail is the exit status */
    LULL_CAUSE_UNREACHABLE, /* the rank's host stopped answering; the detail is the node that asked
                             */
    LULL_CAUSE_MALFORMED,   /* the rank sent invalid data */
    LULL_CAUSE_MISMATCH,    /* ranks made different collective calls */
    LULL_CAUSE_LOCAL_ERROR, /* the rank's own transport failed; the detail is an errno */
    LULL_CAUSES
};

/* A failure code has the rank in its top 32 bits, then 16 bits of detail and 16 of the cause. */
static inline uint64_t lull_failure_code(enum lull_cause cause, int rank, int detail)
{
    return (uint64_t)(uint32_t)rank << 32 | (uint64_t)(uint16_t)detail << 16 | cause;
}

static inline enum lull_cause lull_failure_cause(uint64_t code)
{
    return (enum lull_cause)(uint16_t)code;
}

/*
 * Fails the job unless it has already failed. It wakes the job's waiters, and announces the code to
 * the ranks that monitor this one. Any thread may call it.
 */
void lull_job_fail_with_code(lull_job *job, uint64_t code);

static inline void lull_job_fail(lull_job *job, enum lull_cause cause, int rank, int detail)
{
    lull_job_fail_with_code(job, lull_failure_code(cause, rank, detail));
}

/* Returns 0 if the rank can accept more work, and otherwise the error that prevents it. */
static inline int lull_job_check_open(const lull_job *job)
{
    if (lull_job_has_failed(job)) {
        return lull_job_status(job, NULL);
    }
    return job->is_closed ? lull_fail(-ESHUTDOWN, "the rank is leaving the job") : 0;
}

/* Returns the status for operations that are still pending when the job is freed. */
static inline int lull_job_cancel_status(const lull_job *job)
{
    return lull_job_has_failed(job) ? lull_job_status(job, NULL) : -ECANCELED;
}

#endif
