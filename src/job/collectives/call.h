/*
 * What all collective calls share. A call is a series of phases (collectives/intra_node.h) and of
 * steps of the exchange (collectives/exchange.h). A call that times out keeps its place in that
 * series, so that the same call can resume it.
 */
#ifndef LULL_JOB_COLLECTIVES_CALL_H
#define LULL_JOB_COLLECTIVES_CALL_H

#include "job/collectives/choice.h"
#include "job/collectives/exchange.h"
#include "job/collectives/inter_node.h"
#include "job/collectives/single_copy.h"

enum {
    LULL_SIZE_RANGES = 4
};

struct lull_collectives {
    LULL_OWN_LINE atomic_bool is_acquired;
    /* Only the thread that has acquired the collectives writes these. */
    uint32_t signature; /* of the call that has begun and not completed, or 0 */
    size_t offset;      /* how many of that call's bytes, or of its actions, are done */
    char *scratch;      /* memory that the call has allocated, or NULL */
    bool has_inputs;    /* all members have copied in the next chunk of an allreduce */
    bool has_previous_wave;
    uint64_t previous_wave;                          /* the sums of the last wave of a quiesce */
    uint64_t timed_since;                            /* when the timed part of the call began */
    struct lull_choice choices[2][LULL_SIZE_RANGES]; /* of all-to-all, and of all-gather */
    struct lull_single_copy single_copy;
    struct lull_intra_node intra;
    struct lull_inter_node inter;
    struct lull_exchange exchange;
};

/* A signature has one of these in its low bits, and a hash of the call's arguments above them. */
enum lull_call {
    LULL_CALL_BARRIER = 1,
    LULL_CALL_QUIESCE,
    LULL_CALL_LEAVE,
    LULL_CALL_BROADCAST,
    LULL_CALL_ALLREDUCE,
    LULL_CALL_ADD_HANDLER,
    LULL_CALL_ALLGATHER,
    LULL_CALL_ALLTOALL,
    LULL_CALL_ALLTOALLV,
    LULL_CALL_EXSCAN,
    LULL_CALL_BITS = 4
};

/*
 * Allocates the job's `collectives`. `memory` is the zeroed shared memory whose size
 * lull_intra_node_shared_bytes() gives.
 */
int lull_collectives_open(lull_job *job, void *memory);
void lull_collectives_free(struct lull_collectives *collectives);

/* Enables the inter-node collectives, once the network transport has started. */
int lull_collectives_connect(lull_job *job);

/* Makes the calling thread the only one in a collective call, or returns -EBUSY or -EDEADLK. */
int lull_collectives_acquire(struct lull_collectives *collectives);

/* Undoes lull_collectives_acquire(), and returns `result`. */
int lull_call_release(lull_job *job, int result);

uint32_t lull_call_signature(enum lull_call call, size_t size, int detail);

/* These begin a call, or resume it if it is the one that has not completed. */
int lull_call_begin(lull_job *job, uint32_t signature);
int lull_call_acquire_and_begin(lull_job *job, uint32_t signature);

/* Completes the call if `result` is 0, and otherwise leaves it to be resumed. Returns `result`. */
int lull_call_end(lull_job *job, int result, uint64_t deadline, const char *timeout_message);

void lull_call_arrive(lull_job *job, const struct lull_phase *phase, uint64_t word);

/* Arrives with `*word` unless the rank has already arrived, and waits for the reduced word. */
int lull_call_run_phase(lull_job *job, const struct lull_phase *phase, uint64_t *word,
                        uint64_t deadline);

#endif
