/* Sets a job's failure code, and turns it into an error and a message. */
#include "job/failure/failure.h"

#include "job/failure/listener.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

void lull_job_fail_with_code(lull_job *job, uint64_t code)
{
    if (atomic_load(&job->failure_code) != 0) {
        return;
    }
    /*
     * This count is never taken back. It makes every pass poll the backlog's source, which reports
     * the failure, and keeps every send off the fast path. It must precede the code, or a thread
     * that had seen the failure could still send successfully.
     */
    atomic_fetch_add(&job->backlog_count, 1);
    uint64_t none = 0;
    if (!atomic_compare_exchange_strong(&job->failure_code, &none, code)) {
        return;
    }
    /*
     * Announce the code before waking the threads that will close the rails. Other ranks would
     * otherwise notice the closed rails first, and blame this rank.
     */
    lull_liveness_announce(job, code);
    lull_engine_notify(job->engine);
}

/* The number comes from another rank, and a failure code has no room for large ones. */
static const char *name_of_node(const lull_job *job, int node)
{
    return node < job->directory.node_count && node < UINT16_MAX
               ? job->directory.peers[job->directory.leaders[node]].host_name
               : "another";
}

int lull_job_status(const lull_job *job, int *rank)
{
    /* Pairs with lull_job_fail_with_code(), so that the caller's next send sees `backlog_count`. */
    uint64_t code = atomic_load_explicit(&job->failure_code, memory_order_acquire);
    if (code == 0) {
        return 0;
    }
    int blamed = (int)(code >> 32);
    int detail = (uint16_t)(code >> 16);
    if (rank != NULL) {
        *rank = blamed;
    }
    switch (lull_failure_cause(code)) {
    case LULL_CAUSE_LAUNCHER:
        return lull_set_error(-ECONNRESET, "rank %d has died, as the launcher reports", blamed);
    case LULL_CAUSE_NETWORK:
        return lull_set_error(-ECONNRESET, "rank %d is gone, as the network reports: %s", blamed,
                              strerror(detail));
    case LULL_CAUSE_LEFT:
        return lull_set_error(-ECONNRESET, "rank %d has left the job without the others", blamed);
    case LULL_CAUSE_ABORTED:
        return lull_set_error(-ECONNABORTED, "rank %d has aborted the job with status %d", blamed,
                              detail);
    case LULL_CAUSE_UNREACHABLE:
        return lull_set_error(-EHOSTUNREACH,
                              "rank %d is unreachable: its host, %.*s, does not answer %.*s",
                              blamed, LULL_HOST_NAME_BYTES, job->directory.peers[blamed].host_name,
                              LULL_HOST_NAME_BYTES, name_of_node(job, detail));
    case LULL_CAUSE_MALFORMED:
        return lull_set_error(-EPROTO, "rank %d has sent a malformed packet", blamed);
    case LULL_CAUSE_MISMATCH:
        return lull_set_error(-EPROTO, "rank %d and another have made different collective calls",
                              blamed);
    case LULL_CAUSE_LOCAL_ERROR:
        return lull_set_error(-EIO, "rank %d cannot use its network: %s", blamed, strerror(detail));
    default:
        return lull_set_error(-ECONNRESET, "rank %d has died, or exited without leaving the job",
                              blamed);
    }
}

/* fflush(NULL) could hang: another thread may hold a stream's lock for ever, as in fgets(). */
static void flush_unless_locked(FILE *stream)
{
    if (ftrylockfile(stream) == 0) {
        fflush_unlocked(stream);
        funlockfile(stream);
    }
}

void lull_job_abort(lull_job *job, int status)
{
    status = status >= 1 && status <= UINT8_MAX ? status : 1;
    flush_unless_locked(stdout);
    flush_unless_locked(stderr);
    /*
     * Inform the launcher before the other ranks. It would otherwise report the exit status of a
     * rank that has merely reacted to this abort.
     */
    job->placement.launcher->abort(&job->placement, status);
    lull_liveness_announce(job, lull_failure_code(LULL_CAUSE_ABORTED, job->rank, status));
    _exit(status);
}
