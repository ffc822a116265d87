#include "job/job.h"

#include <stdio.h>
#include <unistd.h>

void lull_job_fail_with_code(lull_job *job, uint64_t verdict)
{
    uint64_t none = 0;
    if (atomic_load(&job->failure_code) != 0) {
        return;
    }
    /*
     * This never drains, so each pass polls the source that reports the verdict, and no send is
     * quick. It comes first, or a thread that had been told of the failure could still send.
     */
    atomic_fetch_add(&job->backlog.count, 1);
    if (!atomic_compare_exchange_strong(&job->failure_code, &none, verdict)) {
        return;
    }
    /* Before the rails can close, or others would hear of that first and blame this rank. */
    lull_liveness_announce(&job->lifelines, verdict);
    lull_engine_notify(job->engine);
}

int lull_job_status(const lull_job *job, int *rank)
{
    /* Pairs with lull_job_fail_with_code(), so that the caller's next send sees the backlog's
     * count. */
    uint64_t verdict = atomic_load_explicit(&job->failure_code, memory_order_acquire);
    if (verdict == 0) {
        return 0;
    }
    int culprit = (int)(verdict >> 32);
    int detail = (uint16_t)(verdict >> 16);
    if (rank != NULL) {
        *rank = culprit;
    }
    switch (lull_failure_cause(verdict)) {
    case LULL_CAUSE_LAUNCHER:
        return lull_set_error(-ECONNRESET, "rank %d has died, as the launcher reports", culprit);
    case LULL_CAUSE_NETWORK:
        return lull_set_error(-ECONNRESET, "rank %d is gone, as the network reports: %s", culprit,
                              strerror(detail));
    case LULL_CAUSE_LEFT:
        return lull_set_error(-ECONNRESET, "rank %d has left the job without the others", culprit);
    case LULL_CAUSE_ABORTED:
        return lull_set_error(-ECONNABORTED, "rank %d has aborted the job with status %d", culprit,
                              detail);
    case LULL_CAUSE_UNREACHABLE:
        return lull_set_error(-EHOSTUNREACH, "rank %d is unreachable: its host does not answer",
                              culprit);
    case LULL_CAUSE_MALFORMED:
        return lull_set_error(-EPROTO, "rank %d has sent a malformed packet", culprit);
    case LULL_CAUSE_MISMATCH:
        return lull_set_error(-EPROTO, "rank %d and another have made different collective calls",
                              culprit);
    case LULL_CAUSE_LOCAL_ERROR:
        return lull_set_error(-EIO, "rank %d cannot use its network: %s", culprit,
                              strerror(detail));
    default:
        return lull_set_error(-ECONNRESET, "rank %d has died, or exited without leaving the job",
                              culprit);
    }
}

/* Another thread may hold a stream for ever, as one in fgets() does, so fflush(NULL) can hang. */
static void flush_unless_held(FILE *stream)
{
    if (ftrylockfile(stream) == 0) {
        fflush_unlocked(stream);
        funlockfile(stream);
    }
}

void lull_job_abort(lull_job *job, int status)
{
    status = status >= 1 && status <= UINT8_MAX ? status : 1;
    flush_unless_held(stdout);
    flush_unless_held(stderr);
    /* The launcher hears first, or it would take the status of a rank that gives up in turn. */
    job->placement.launcher->abort(&job->placement, status);
    lull_liveness_announce(&job->lifelines,
                           lull_failure_code(LULL_CAUSE_ABORTED, job->rank, status));
    _exit(status);
}
