/*
 * A job fails once. The verdict is one word, so that any thread can pass it with a single swap, and
 * every rank that hears it makes the same sentence of it.
 */
#ifndef LULL_JOB_FATE_H
#define LULL_JOB_FATE_H

#include <lull/job.h>

enum lull_cause {
    LULL_CAUSE_NONE,
    LULL_CAUSE_DIED,
    LULL_CAUSE_LAUNCHER,
    LULL_CAUSE_NETWORK, /* the detail is an errno */
    LULL_CAUSE_LEFT,
    LULL_CAUSE_ABORTED, /* the detail is the exit status */
    LULL_CAUSE_UNREACHABLE,
    LULL_CAUSE_MALFORMED,
    LULL_CAUSE_MISMATCH,
    LULL_CAUSE_LOCAL_ERROR, /* the detail is an errno */
    LULL_CAUSES
};

static inline uint64_t lull_failure_code(enum lull_cause cause, int rank, int detail)
{
    return (uint64_t)(uint32_t)rank << 32 | (uint64_t)(uint16_t)detail << 16 | cause;
}

static inline enum lull_cause lull_failure_cause(uint64_t verdict)
{
    return (enum lull_cause)(uint16_t)verdict;
}

/* For a word that has come from another rank. */
static inline bool lull_failure_code_is_valid(uint64_t verdict, int ranks)
{
    return lull_failure_cause(verdict) != LULL_CAUSE_NONE &&
           lull_failure_cause(verdict) < LULL_CAUSES && verdict >> 32 < (uint64_t)ranks;
}

/* Fails the job unless it has already, wakes its waiters and tells other ranks. From any thread. */
void lull_job_fail_with_code(lull_job *job, uint64_t verdict);

static inline void lull_job_fail(lull_job *job, enum lull_cause cause, int rank, int detail)
{
    lull_job_fail_with_code(job, lull_failure_code(cause, rank, detail));
}

#endif
