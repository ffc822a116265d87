/* A put, a get or an atomic, in the form in which rma/access.c passes it to a transport. */
#ifndef LULL_JOB_TRANSPORT_REMOTE_ACCESS_H
#define LULL_JOB_TRANSPORT_REMOTE_ACCESS_H

#include <lull/job.h>

/* The atomics come last. */
enum lull_access_kind {
    LULL_ACCESS_PUT,
    LULL_ACCESS_GET,
    LULL_ACCESS_PUT_SIGNAL,
    LULL_ACCESS_FETCH_ADD,
    LULL_ACCESS_COMPARE_SWAP,
    LULL_ACCESS_SWAP,
    LULL_ACCESS_FETCH_AND,
    LULL_ACCESS_FETCH_OR,
    LULL_ACCESS_FETCH_XOR,
    LULL_ACCESS_KINDS
};

/* The most data that a transport has to carry together with a signal. */
#define LULL_MAX_SIGNALLED_BYTES ((size_t)8 << 10)

struct lull_access_request {
    enum lull_access_kind kind;
    int rank;
    size_t offset;
    size_t size;
    void *data;       /* for an atomic, where to store the old value; that may be NULL */
    uint64_t operand; /* the addend, the mask, the desired value or the signal */
    uint64_t expected;
    size_t signal_offset;
};

/* An access that has been accepted and has not finished. */
struct lull_access {
    struct lull_access_request request;
    void (*finish)(lull_job *job, struct lull_access *access, int status);
    /* These two start at zero, and are for the transport's own use. */
    size_t pieces;
    int status;
};

/* Ends an access, which the caller must not use again. It runs none of the user's callbacks. */
static inline void lull_access_finish(lull_job *job, struct lull_access *access, int status)
{
    access->finish(job, access, status);
}

/* Performs an atomic request on a word of a segment of this node, and returns the old value. */
uint64_t lull_access_apply(const struct lull_access_request *request, void *word);

#endif
