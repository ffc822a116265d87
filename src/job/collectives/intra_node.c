/* Arriving at a phase of a collective in the node's shared memory, and waiting for it. */
#include "job/collectives/intra_node.h"

#include "engine/private.h"
#include "job/collectives/reduce.h"
#include "job/failure/failure.h"
#include "node/doorbell.h"
#include "sync/tree.h"
#include "wait/arrivals.h"

enum {
    /* Two counts and two sets of this many words fit in a cache line. */
    FAN_IN = 3,
    /* CPUs with higher numbers share rows, which costs only speed. */
    CPU_ROWS = 1024
};

/* A node of the combining tree. Both arrays are indexed by the parity of the phase's number. */
struct lull_reduction_node {
    LULL_OWN_LINE _Atomic uint32_t counts[2];
    _Atomic uint64_t words[2][FAN_IN];
};

_Static_assert(sizeof(struct lull_reduction_node) == LULL_LINE_BYTES, "a tree node is one line");

/* The members' input buffers follow the tree. */
struct lull_intra_node_shared {
    struct lull_doorbell_subscribers arrival_subscribers;
    struct lull_doorbell_subscribers release_subscribers;
    LULL_OWN_LINE _Atomic uint64_t released_phase; /* the last that the leader has released */
    _Atomic uint64_t released_word;
    struct lull_cpu_arrivals rows[CPU_ROWS];
    LULL_OWN_LINE char results[2][LULL_PHASE_MAX_BYTES];
    struct lull_reduction_node tree[];
};

size_t lull_intra_node_shared_bytes(int members)
{
    return sizeof(struct lull_intra_node_shared) +
           lull_tree_size((unsigned)members, FAN_IN) * sizeof(struct lull_reduction_node) +
           2 * (size_t)members * LULL_INPUT_MAX_BYTES;
}

void lull_intra_node_init(struct lull_intra_node *intra, lull_job *job, void *memory)
{
    unsigned members = (unsigned)job->node.count;
    intra->job = job;
    intra->shared = memory;
    intra->root = &intra->shared->tree[lull_tree_size(members, FAN_IN) - 1];
    intra->root_children = lull_tree_root_children(members, FAN_IN);
    intra->inputs = (char *)(intra->root + 1);
}

char *lull_intra_node_result(const struct lull_intra_node *intra, uint64_t phase_number)
{
    return intra->shared->results[phase_number % 2];
}

/*
 * Returns how far a tree node's count is below its value once all of its children have arrived with
 * this member's call. The low byte is 0 if all have arrived, and the rest is 0 if the calls match.
 */
static uint32_t shortfall(const struct lull_intra_node *intra, uint32_t count, unsigned children)
{
    return children * intra->sums[intra->phase_number % 2] - count;
}

static bool is_complete(uint32_t missing)
{
    return (uint8_t)missing == 0;
}

/* For a complete tree node: returns whether the calls match, and fails the job if they do not. */
static bool check_calls_match(const struct lull_intra_node *intra, uint32_t missing)
{
    if (LULL_UNLIKELY(missing != 0)) {
        lull_job_fail(intra->job, LULL_CAUSE_MISMATCH, intra->job->rank, 0);
    }
    return missing == 0;
}

static uint64_t reduce_words(const struct lull_intra_node *intra,
                             const struct lull_reduction_node *node, unsigned children)
{
    const struct lull_phase *phase = &intra->phase;
    if (phase->kind != LULL_PHASE_REDUCE_WORD) {
        return 0;
    }
    const _Atomic uint64_t *words = node->words[intra->phase_number % 2];
    uint64_t word = LULL_GET(&words[0]);
    for (unsigned child = 1; child < children; child++) {
        uint64_t next = LULL_GET(&words[child]);
        lull_reduce(phase->type, phase->reduction, &word, &word, &next, phase->size);
    }
    return word;
}

struct arrival {
    const struct lull_intra_node *intra;
    uint32_t addend;
    uint64_t word; /* reduced over the subtree that the member has completed so far */
};

static bool arrive_at_node(void *arg, size_t index, unsigned child, unsigned children)
{
    struct arrival *arrival = arg;
    const struct lull_intra_node *intra = arrival->intra;
    struct lull_reduction_node *node = &intra->shared->tree[index];
    size_t parity = intra->phase_number % 2;
    if (intra->phase.kind == LULL_PHASE_REDUCE_WORD) {
        LULL_SET(&node->words[parity][child], arrival->word);
    }
    /*
     * The addition is seq_cst. It carries the member's writes towards the root, and at the root it
     * must precede the check for subscribers, or a wake-up could be lost.
     */
    uint32_t count = atomic_fetch_add(&node->counts[parity], arrival->addend) + arrival->addend;
    uint32_t missing = shortfall(intra, count, children);
    if (!is_complete(missing) || !check_calls_match(intra, missing)) {
        return false;
    }
    if (node != intra->root) {
        arrival->word = reduce_words(intra, node, children);
    }
    return true;
}

void lull_intra_node_arrive(struct lull_intra_node *intra, const struct lull_phase *phase,
                            uint64_t word)
{
    const struct lull_node *node = &intra->job->node;
    struct arrival arrival = {.intra = intra, .addend = phase->signature << 8 | 1, .word = word};
    intra->phase_number++;
    intra->sums[intra->phase_number % 2] += arrival.addend;
    intra->phase = *phase;
    intra->has_arrived = true;
    if (lull_tree_climb((unsigned)node->count, FAN_IN, (unsigned)node->self, arrive_at_node,
                        &arrival)) {
        lull_doorbell_notify(node, &intra->shared->arrival_subscribers);
    }
    lull_arrivals_arrive(intra->shared->rows, &intra->home_row, (unsigned)sched_getcpu() % CPU_ROWS,
                         intra->phase_number);
}

static uint32_t root_shortfall(const struct lull_intra_node *intra)
{
    /*
     * Pairs with the additions in arrive_at_node(), to see what members wrote before they arrived.
     */
    uint32_t count =
        atomic_load_explicit(&intra->root->counts[intra->phase_number % 2], memory_order_acquire);
    return shortfall(intra, count, intra->root_children);
}

bool lull_intra_node_all_arrived(const struct lull_intra_node *intra)
{
    return is_complete(root_shortfall(intra));
}

bool lull_intra_node_reduce_root(struct lull_intra_node *intra, uint64_t *word)
{
    if (!check_calls_match(intra, root_shortfall(intra))) {
        return false;
    }
    *word = reduce_words(intra, intra->root, intra->root_children);
    return true;
}

void lull_intra_node_subscribe(struct lull_intra_node *intra)
{
    lull_doorbell_subscribe(&intra->job->node, &intra->shared->arrival_subscribers);
}

void lull_intra_node_release(struct lull_intra_node *intra, uint64_t word)
{
    struct lull_intra_node_shared *shared = intra->shared;
    LULL_SET(&shared->released_word, word);
    /*
     * The store is seq_cst. It publishes the word and the result buffer to is_released(), and must
     * precede the check for subscribers, or a wake-up could be lost.
     */
    atomic_store(&shared->released_phase, intra->phase_number);
    lull_doorbell_notify(&intra->job->node, &shared->release_subscribers);
}

static bool all_arrived(void *arg)
{
    return lull_intra_node_all_arrived(arg);
}

static void subscribe_to_arrivals(void *arg)
{
    lull_intra_node_subscribe(arg);
}

static bool is_released(void *arg)
{
    const struct lull_intra_node *intra = arg;
    return atomic_load_explicit(&intra->shared->released_phase, memory_order_acquire) ==
           intra->phase_number;
}

/*
 * The leader needs no doorbell: the release happens in a source of its own engine, which wakes it.
 */
static void subscribe_to_release(void *arg)
{
    const struct lull_intra_node *intra = arg;
    if (intra->job->node.self != LULL_NODE_LEADER) {
        lull_doorbell_subscribe(&intra->job->node, &intra->shared->release_subscribers);
    }
}

static enum lull_peer locate_stragglers(void *arg, int cpu)
{
    const struct lull_intra_node *intra = arg;
    return lull_arrivals_locate(&intra->shared->rows[(unsigned)cpu % CPU_ROWS],
                                intra->phase_number);
}

/* Until all members have arrived the wait is for the stragglers, and after that for the leader. */
static enum lull_peer locate_stragglers_or_leader(void *arg, int cpu)
{
    const struct lull_intra_node *intra = arg;
    const struct lull_node *node = &intra->job->node;
    lull_node_publish_cpu(node);
    if (!all_arrived(arg)) {
        return locate_stragglers(arg, cpu);
    }
    return node->self != LULL_NODE_LEADER && lull_node_cpu_of(node, LULL_NODE_LEADER) == cpu
               ? LULL_PEER_HERE
               : LULL_PEER_UNKNOWN;
}

int lull_intra_node_wait(struct lull_intra_node *intra, uint64_t *word, uint64_t deadline)
{
    lull_job *job = intra->job;
    bool awaits_leader = lull_intra_node_awaits_leader(intra);
    const struct lull_wait_ops ops = {
        .ready = awaits_leader ? is_released : all_arrived,
        .arg = intra,
        .prepare = awaits_leader ? subscribe_to_release : subscribe_to_arrivals,
        .locate = awaits_leader ? locate_stragglers_or_leader : locate_stragglers};
    int result = lull_progress_until_ops(job->engine, &ops, deadline);
    /* Another rank may die just after it has completed the phase. The phase has still succeeded. */
    if (result < 0 && !(lull_job_has_failed(job) && ops.ready(intra))) {
        return result;
    }
    intra->has_arrived = false;
    if (awaits_leader) {
        *word = LULL_GET(&intra->shared->released_word);
        return 0;
    }
    return lull_intra_node_reduce_root(intra, word) ? 0 : lull_job_status(job, NULL);
}
