/*
 * Every collective is a series of steps. In a step the members of a host arrive at a combining tree
 * in shared memory, each with a word that the tree reduces. If the step crosses hosts, the first
 * member then relays the outcome among the hosts (job/collectives/inter_node.h), and releases the
 * others.
 *
 * A node is one cache line, with a count and its children's words, so a small allreduce moves no
 * more lines than a barrier. Whoever completes a node reduces it and arrives at its parent. The
 * arrival that completes the root is itself the release, and each member reduces the root's words.
 *
 * Why nothing is overwritten early: odd and even steps have their own counts, words and results. A
 * member writes for step n + 2 only after it has seen step n + 1 complete, and so after every
 * member has arrived there, having finished with step n.
 *
 * An arrival adds 1 to the count's low byte, and a hash of the call to the rest. Each member knows
 * what the sum should be, so members that make different calls are found out at no cost.
 */
#ifndef LULL_JOB_STEP_H
#define LULL_JOB_STEP_H

#include "node/node.h"

/* The most that one step carries. */
#define LULL_CONTROL_MAX_BYTES ((size_t)64 << 10)

enum lull_step_kind {
    LULL_STEP_ON_HOST, /* a barrier among the members alone */
    LULL_STEP_BARRIER,
    LULL_STEP_REDUCE_WORD,
    LULL_STEP_REDUCE,   /* the hosts' results */
    LULL_STEP_BROADCAST /* the result of the host that `has_data` */
};

struct lull_step_plan {
    enum lull_step_kind kind;
    uint32_t signature; /* of the call */
    lull_type type;
    lull_reduction reduction;
    size_t size;
    bool has_data;
};

struct lull_steps {
    /* Never written. */
    struct lull_step_area *area;
    struct lull_step_node *nodes;
    struct lull_step_node *root;
    unsigned root_children;
    char *inputs;
    /* Written as a step begins. */
    uint64_t number;
    uint32_t sums[2]; /* of what each member has added to the counts */
    struct lull_step_plan plan;
    bool arrived; /* and has not seen the step complete */
    unsigned home;
};

size_t lull_steps_bytes(int members);
void lull_steps_init(struct lull_steps *steps, void *memory, int members);

/* A member's own LULL_CONTROL_MAX_BYTES, which the others read. */
static inline char *lull_step_input(const struct lull_steps *steps, int member)
{
    return steps->inputs + (size_t)member * LULL_CONTROL_MAX_BYTES;
}

/* The host's LULL_CONTROL_MAX_BYTES for the step with this number. */
char *lull_step_result(const struct lull_steps *steps, uint64_t number);

void lull_step_arrive(lull_job *job, const struct lull_step_plan *plan, uint64_t word);

/* Waits for the step at which the member has arrived. `word` gets what it reduced. */
int lull_step_complete(lull_job *job, uint64_t *word, uint64_t deadline);

/* The rest is for the relay. */

bool lull_step_has_gathered(const struct lull_steps *steps);

/* Then: reduces the root's words. Returns false, having failed the job, if the calls differ. */
bool lull_step_read_root(lull_job *job, uint64_t *word);

/* Has the member rung when all have arrived. Look once more afterwards. */
void lull_step_ask_for_gathering(lull_job *job);

void lull_step_release(lull_job *job, uint64_t word);

#endif
