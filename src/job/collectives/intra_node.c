#include "engine/private.h"
#include "job/collectives/reduce.h"
#include "job/job.h"
#include "node/doorbell.h"
#include "wait/arrivals.h"

enum {
    FAN_IN = 3,
    /* CPUs beyond these share rows, which costs only speed. */
    ARRIVAL_ROWS = 1024
};

/* The levels lie one after another, leaves first, so the root is the last node. */
struct lull_step_node {
    LULL_OWN_LINE _Atomic uint32_t counts[2];
    _Atomic uint64_t words[2][FAN_IN];
};

_Static_assert(sizeof(struct lull_step_node) == LULL_LINE_BYTES, "a node is one line");

/* The nodes follow it, and then the inputs. */
struct lull_step_area {
    struct lull_doorbell_subscribers awaiting_gathering;
    struct lull_doorbell_subscribers awaiting_release;
    LULL_OWN_LINE _Atomic uint64_t released; /* the number of the last step that crossed hosts */
    _Atomic uint64_t released_word;
    struct lull_cpu_arrivals rows[ARRIVAL_ROWS];
    LULL_OWN_LINE char results[2][LULL_CONTROL_MAX_BYTES];
};

static unsigned parents_of(unsigned children)
{
    return (children + FAN_IN - 1) / FAN_IN;
}

static size_t count_nodes(int members)
{
    size_t nodes = 1;
    for (unsigned width = (unsigned)members; width > FAN_IN; width = parents_of(width)) {
        nodes += parents_of(width);
    }
    return nodes;
}

size_t lull_steps_bytes(int members)
{
    return sizeof(struct lull_step_area) + count_nodes(members) * sizeof(struct lull_step_node) +
           (size_t)members * LULL_CONTROL_MAX_BYTES;
}

void lull_steps_init(struct lull_steps *steps, void *memory, int members)
{
    steps->area = memory;
    steps->nodes = (struct lull_step_node *)(steps->area + 1);
    steps->root = steps->nodes + count_nodes(members) - 1;
    steps->inputs = (char *)(steps->root + 1);
    steps->root_children = (unsigned)members;
    while (steps->root_children > FAN_IN) {
        steps->root_children = parents_of(steps->root_children);
    }
}

char *lull_step_result(const struct lull_steps *steps, uint64_t number)
{
    return steps->area->results[number % 2];
}

/* How far a node's count is from what it is when all its children have made this member's call. */
static uint32_t shortfall(const struct lull_steps *steps, uint32_t count, unsigned children)
{
    return children * steps->sums[steps->number % 2] - count;
}

static bool is_full(uint32_t missing)
{
    return (uint8_t)missing == 0;
}

static uint64_t reduce_node(const struct lull_steps *steps, const struct lull_step_node *node,
                            unsigned children)
{
    const struct lull_step_plan *plan = &steps->plan;
    if (plan->kind != LULL_STEP_REDUCE_WORD) {
        return 0;
    }
    const _Atomic uint64_t *words = node->words[steps->number % 2];
    uint64_t word = atomic_load_explicit(&words[0], memory_order_relaxed);
    for (unsigned child = 1; child < children; child++) {
        uint64_t next = atomic_load_explicit(&words[child], memory_order_relaxed);
        lull_reduce(plan->type, plan->reduction, &word, &word, &next, plan->size);
    }
    return word;
}

/* The additions are seq_cst: they carry the writes to the root, and come before the look for
 * sleepers. */
static void climb(lull_job *job, uint32_t addend, uint64_t word)
{
    const struct lull_steps *steps = &job->collectives.steps;
    size_t parity = steps->number % 2;
    struct lull_step_node *level = steps->nodes;
    unsigned width = (unsigned)job->node.count;
    for (unsigned child = (unsigned)job->node.self;; child /= FAN_IN) {
        unsigned from_first = width - child / FAN_IN * FAN_IN;
        unsigned children = from_first < FAN_IN ? from_first : FAN_IN;
        struct lull_step_node *node = &level[child / FAN_IN];
        if (steps->plan.kind == LULL_STEP_REDUCE_WORD) {
            atomic_store_explicit(&node->words[parity][child % FAN_IN], word, memory_order_relaxed);
        }
        uint32_t missing =
            shortfall(steps, atomic_fetch_add(&node->counts[parity], addend) + addend, children);
        if (!is_full(missing)) {
            return;
        }
        if (LULL_UNLIKELY(missing != 0)) {
            lull_job_fail(job, LULL_CAUSE_MISMATCH, job->rank, 0);
            return;
        }
        if (node == steps->root) {
            lull_doorbell_notify(&job->node, &steps->area->awaiting_gathering);
            return;
        }
        word = reduce_node(steps, node, children);
        width = parents_of(width);
        level += width;
    }
}

static bool crosses_hosts(const lull_job *job)
{
    return job->network != NULL && job->collectives.steps.plan.kind != LULL_STEP_ON_HOST;
}

void lull_step_arrive(lull_job *job, const struct lull_step_plan *plan, uint64_t word)
{
    struct lull_steps *steps = &job->collectives.steps;
    uint32_t addend = plan->signature << 8 | 1;
    steps->number++;
    steps->sums[steps->number % 2] += addend;
    steps->plan = *plan;
    steps->arrived = true;
    climb(job, addend, word);
    lull_arrivals_arrive(steps->area->rows, &steps->home, (unsigned)sched_getcpu() % ARRIVAL_ROWS,
                         steps->number);
    if (crosses_hosts(job) && job->node.self == 0) {
        lull_relay_begin(job);
    }
}

/* Acquires what every member wrote before it arrived. */
static uint32_t root_shortfall(const struct lull_steps *steps)
{
    return shortfall(
        steps, atomic_load_explicit(&steps->root->counts[steps->number % 2], memory_order_acquire),
        steps->root_children);
}

bool lull_step_has_gathered(const struct lull_steps *steps)
{
    return is_full(root_shortfall(steps));
}

bool lull_step_read_root(lull_job *job, uint64_t *word)
{
    const struct lull_steps *steps = &job->collectives.steps;
    if (LULL_UNLIKELY(root_shortfall(steps) != 0)) {
        lull_job_fail(job, LULL_CAUSE_MISMATCH, job->rank, 0);
        return false;
    }
    *word = reduce_node(steps, steps->root, steps->root_children);
    return true;
}

void lull_step_ask_for_gathering(lull_job *job)
{
    lull_doorbell_subscribe(&job->node, &job->collectives.steps.area->awaiting_gathering);
}

void lull_step_release(lull_job *job, uint64_t word)
{
    const struct lull_steps *steps = &job->collectives.steps;
    struct lull_step_area *area = steps->area;
    atomic_store_explicit(&area->released_word, word, memory_order_relaxed);
    /* Orders the word and the result before the members' reads, and before the look for sleepers.
     */
    atomic_store(&area->released, steps->number);
    lull_doorbell_notify(&job->node, &area->awaiting_release);
}

static bool has_gathered(void *arg)
{
    const lull_job *job = arg;
    return lull_step_has_gathered(&job->collectives.steps);
}

static void ask_for_gathering(void *arg)
{
    lull_step_ask_for_gathering(arg);
}

static bool is_released(void *arg)
{
    const lull_job *job = arg;
    const struct lull_steps *steps = &job->collectives.steps;
    return atomic_load_explicit(&steps->area->released, memory_order_acquire) == steps->number;
}

/* The first member's own engine tells it. */
static void ask_for_release(void *arg)
{
    const lull_job *job = arg;
    if (job->node.self != 0) {
        lull_doorbell_subscribe(&job->node, &job->collectives.steps.area->awaiting_release);
    }
}

static enum lull_peer locate_stragglers(void *arg, int cpu)
{
    const lull_job *job = arg;
    const struct lull_steps *steps = &job->collectives.steps;
    return lull_arrivals_locate(&steps->area->rows[(unsigned)cpu % ARRIVAL_ROWS], steps->number);
}

/* Once all members have arrived, it is the first that the others wait for. */
static enum lull_peer locate_relay(void *arg, int cpu)
{
    const lull_job *job = arg;
    lull_node_publish_cpu(&job->node);
    if (!has_gathered(arg)) {
        return locate_stragglers(arg, cpu);
    }
    return job->node.self != 0 && lull_node_cpu_of(&job->node, 0) == cpu ? LULL_PEER_HERE
                                                                         : LULL_PEER_UNKNOWN;
}

int lull_step_complete(lull_job *job, uint64_t *word, uint64_t deadline)
{
    struct lull_steps *steps = &job->collectives.steps;
    bool crosses = crosses_hosts(job);
    const struct lull_wait_ops ops = {.ready = crosses ? is_released : has_gathered,
                                      .arg = job,
                                      .prepare = crosses ? ask_for_release : ask_for_gathering,
                                      .locate = crosses ? locate_relay : locate_stragglers};
    int result = lull_progress_until_ops(job->engine, &ops, deadline);
    /* A rank that has completed the step may fail at once, but that does not undo the step. */
    if (result < 0 && !(lull_job_has_failed(job) && ops.ready(job))) {
        return result;
    }
    steps->arrived = false;
    if (crosses) {
        *word = atomic_load_explicit(&steps->area->released_word, memory_order_relaxed);
        return 0;
    }
    return lull_step_read_root(job, word) ? 0 : lull_job_status(job, NULL);
}
