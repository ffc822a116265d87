/*
 * The intra-node collective. Every collective call is a series of phases. In a phase, the members
 * of a node arrive at a combining tree (sync/tree.h) in shared memory, each with a word that the
 * tree reduces. If the job has other nodes, the node's leader then runs an inter-node collective
 * (collectives/inter_node.h) on the outcome, and releases the other members.
 *
 * A tree node is one cache line that holds both a count and its children's words, so a small
 * allreduce moves no more lines than a barrier does. Whoever completes a tree node reduces its
 * words and arrives at its parent. Within a single node, the arrival that completes the root is
 * itself the release, and each member reduces the root's words for itself.
 *
 * Why nothing is overwritten too early: odd and even phases have separate counts, words and
 * buffers. A member writes for phase n + 2 only after it has seen phase n + 1 complete. By then
 * every member has arrived at phase n + 1, and so has finished with phase n.
 *
 * An arrival adds 1 to the low byte of a count, and the signature of its call to the other bytes.
 * Each member knows what the sum should be, so it detects mismatched calls at no extra cost.
 */
#ifndef LULL_JOB_COLLECTIVES_INTRA_NODE_H
#define LULL_JOB_COLLECTIVES_INTRA_NODE_H

#include "job/job.h"
#include "job/transport/control.h"
#include "sys/memory.h"

/* The most data that one phase carries. A larger collective takes several phases. */
#define LULL_PHASE_MAX_BYTES LULL_CONTROL_MAX_BYTES

/* The most that a member can show to the other members of its node in one phase. */
#define LULL_INPUT_MAX_BYTES ((size_t)256 << 10)

enum lull_phase_kind {
    LULL_PHASE_NODE_BARRIER, /* a barrier among the members of each node alone */
    LULL_PHASE_BARRIER,
    LULL_PHASE_REDUCE_WORD,   /* reduces the words that the ranks arrive with */
    LULL_PHASE_REDUCE_BUFFER, /* reduces the result buffers of the nodes */
    LULL_PHASE_BROADCAST      /* copies the result buffer of the node that `has_data` to all */
};

struct lull_phase {
    enum lull_phase_kind kind;
    uint32_t signature; /* identifies the call and its arguments */
    lull_type type;
    lull_reduction reduction;
    size_t size;
    bool has_data;
};

/* One member's view of the collective. */
struct lull_intra_node {
    /* These are constant. */
    lull_job *job;
    struct lull_intra_node_shared *shared;
    struct lull_reduction_node *root;
    unsigned root_children;
    char *inputs;
    /* These change when the member arrives at a phase. */
    uint64_t phase_number;
    uint32_t sums[2]; /* by parity: the total that this member has added to its leaf's count */
    struct lull_phase phase;
    bool has_arrived;  /* and has not yet seen the phase complete */
    unsigned home_row; /* the member's `home` in wait/arrivals.h */
};

size_t lull_intra_node_shared_bytes(int members);

/* `memory` is the node's zeroed shared memory of that size. */
void lull_intra_node_init(struct lull_intra_node *intra, lull_job *job, void *memory);

/*
 * Returns a member's input buffer for a phase in which every member has `size` bytes, up to
 * LULL_INPUT_MAX_BYTES. The member writes it before it arrives, and the others read it afterwards.
 */
static inline char *lull_intra_node_input(const struct lull_intra_node *intra,
                                          uint64_t phase_number, size_t size, int member)
{
    return intra->inputs +
           phase_number % 2 * (size_t)intra->job->node.count * LULL_INPUT_MAX_BYTES +
           (size_t)member * lull_round_to_lines(size);
}

/* Returns the node's result buffer of LULL_PHASE_MAX_BYTES for the phase with that number. */
char *lull_intra_node_result(const struct lull_intra_node *intra, uint64_t phase_number);

/* Whether the current phase includes an inter-node collective. */
static inline bool lull_intra_node_awaits_leader(const struct lull_intra_node *intra)
{
    return intra->job->network != NULL && intra->phase.kind != LULL_PHASE_NODE_BARRIER;
}

void lull_intra_node_arrive(struct lull_intra_node *intra, const struct lull_phase *phase,
                            uint64_t word);

/* Waits for the phase at which the member has arrived, and stores the reduced word in `*word`. */
int lull_intra_node_wait(struct lull_intra_node *intra, uint64_t *word, uint64_t deadline);

/* ---- For the leader's inter-node collective ---- */

bool lull_intra_node_all_arrived(const struct lull_intra_node *intra);

/*
 * Reduces the root's words, once all members have arrived. If their calls differ, it fails the job
 * and returns false.
 */
bool lull_intra_node_reduce_root(struct lull_intra_node *intra, uint64_t *word);

/* Requests a wake-up for when all members have arrived. The caller then checks once more. */
void lull_intra_node_subscribe(struct lull_intra_node *intra);

/* Completes the phase for all members, with `word` as its reduced word. */
void lull_intra_node_release(struct lull_intra_node *intra, uint64_t word);

#endif
