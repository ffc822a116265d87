/* Segments, and accesses to them. */
#ifndef LULL_JOB_SEGMENT_H
#define LULL_JOB_SEGMENT_H

#include "job/messaging/backlog.h"

enum lull_access_kind {
    LULL_ACCESS_PUT,
    LULL_ACCESS_GET,
    LULL_ACCESS_FETCH_ADD,
    LULL_ACCESS_COMPARE_SWAP
};

struct lull_access_request {
    enum lull_access_kind kind;
    int rank;
    size_t offset;
    size_t size;
    void *data; /* for an atomic: where the old value goes, or NULL */
    uint64_t operand;
    uint64_t expected;
};

/* An access that has been accepted and is not over. */
struct lull_access {
    struct lull_deferred deferred;
    struct lull_access_request request;
    lull_done_fn done;
    void *arg;
    /* The network's own. */
    size_t pieces;
    int status;
};

/* Once the host's ranks are in the directory. */
int lull_segments_map(lull_job *job);

/* Does an atomic request on a word of a segment of this host, and returns the old value. */
uint64_t lull_access_apply(const struct lull_access_request *request, void *word);

/* From any thread. It runs no callback. */
void lull_access_finish(lull_job *job, struct lull_access *access, int status);

#endif
