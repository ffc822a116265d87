/* The schedules of the inter-node collectives, and the source that executes them. */
#include "job/collectives/inter_node.h"

#include "job/collectives/reduce.h"
#include "job/failure/failure.h"
#include "job/transport/transport.h"

#include <stdlib.h>

enum {
    NO_NODE = -1
};

/* In a round, a node sends to at most one node and then receives from at most one. */
struct round {
    uint32_t tag; /* the `round` in the headers of both messages */
    int to;
    int from;
    bool receives_result; /* the received data replaces the node's own, and is not combined */
};

/* Describes the current round of a barrier. Returns false after the last round. */
static bool plan_dissemination(const struct lull_inter_node *inter, struct round *round)
{
    int64_t distance = (int64_t)1 << inter->round;
    *round = (struct round){.tag = (uint32_t)inter->round,
                            .to = (int)((inter->self + distance) % inter->nodes),
                            .from = (int)((inter->self + inter->nodes - distance) % inter->nodes)};
    return distance < inter->nodes;
}

/* The same for a phase with data. Messages to and from the extra nodes have the tag 0. */
static bool plan_doubling(const struct lull_inter_node *inter, struct round *round)
{
    int self = inter->self;
    int doublings = 31 - __builtin_clz((unsigned)inter->nodes);
    int width = 1 << doublings; /* the nodes from this number on are the extra ones */
    if (self >= width) {
        *round = (struct round){.to = self - width, .from = self - width, .receives_result = true};
        return inter->round == 0;
    }
    int extra = inter->nodes - width > self ? self + width : NO_NODE;
    if (inter->round == 0) {
        *round = (struct round){.to = NO_NODE, .from = extra};
    } else if (inter->round <= doublings) {
        int partner = self ^ 1 << (inter->round - 1);
        *round = (struct round){.tag = (uint32_t)inter->round, .to = partner, .from = partner};
    } else {
        *round = (struct round){.to = extra, .from = NO_NODE};
    }
    return inter->round <= doublings + 1;
}

static void *node_data(struct lull_inter_node *inter)
{
    const struct lull_intra_node *intra = inter->intra;
    return intra->phase.kind == LULL_PHASE_REDUCE_WORD
               ? (void *)&inter->word
               : lull_intra_node_result(intra, intra->phase_number);
}

static void send_round(struct lull_inter_node *inter, const struct round *round)
{
    const lull_job *job = inter->intra->job;
    const struct lull_phase *phase = &inter->intra->phase;
    const struct lull_control_header header = {.sequence = inter->sequence,
                                               .round = round->tag,
                                               .signature = phase->signature,
                                               .size = inter->has_data ? (uint32_t)phase->size : 0};
    job->network->ops->send_control(job->network, job->directory.leaders[round->to], &header,
                                    node_data(inter));
}

static _Atomic(struct lull_control_message *) *inbox_slot(struct lull_inter_node *inter,
                                                          uint32_t tag)
{
    const struct lull_control_header header = {.sequence = inter->sequence, .round = tag};
    return &inter->intra->job->network->control_inbox.slots[lull_control_slot(&header)];
}

/* Returns the message with a tag if it has arrived. A message from another call fails the job. */
static struct lull_control_message *peek_message(struct lull_inter_node *inter, uint32_t tag)
{
    const struct lull_phase *phase = &inter->intra->phase;
    struct lull_control_message *message = atomic_load(inbox_slot(inter, tag));
    if (message != NULL && (message->header.sequence != inter->sequence ||
                            message->header.signature != phase->signature ||
                            (message->header.size != phase->size &&
                             (message->header.size != 0 || phase->kind != LULL_PHASE_BROADCAST)))) {
        lull_job_fail(inter->intra->job, LULL_CAUSE_MISMATCH, message->sender, 0);
        return NULL;
    }
    return message;
}

/* Consumes the round's incoming message. Returns false if it has not arrived. */
static bool receive_round(struct lull_inter_node *inter, const struct round *round)
{
    const struct lull_phase *phase = &inter->intra->phase;
    struct lull_control_message *message = peek_message(inter, round->tag);
    if (message == NULL) {
        /*
         * A node that has wrongly entered a barrier sends its next node a message with the tag 0,
         * whichever tag that node is waiting for. Check for it, or both would wait for ever.
         */
        peek_message(inter, 0);
        return false;
    }
    void *data = node_data(inter);
    if (round->receives_result || phase->kind == LULL_PHASE_BROADCAST) {
        /*
         * Do not rewrite a broadcast's data where it is present, since members may be reading it.
         */
        if (!inter->has_data || phase->kind != LULL_PHASE_BROADCAST) {
            memcpy(data, message->data, message->header.size);
        }
        inter->has_data |= message->header.size != 0;
    } else if (phase->size != 0) {
        bool is_lower = inter->self < round->from;
        lull_reduce(phase->type, phase->reduction, data, is_lower ? data : message->data,
                    is_lower ? message->data : data, phase->size);
    }
    atomic_store(inbox_slot(inter, round->tag), NULL);
    free(message);
    return true;
}

/* Starts the rounds if all members of the node have arrived, and returns whether it did. */
static bool try_start(struct lull_inter_node *inter)
{
    struct lull_intra_node *intra = inter->intra;
    if (!lull_intra_node_all_arrived(intra) || !lull_intra_node_reduce_root(intra, &inter->word)) {
        return false;
    }
    inter->sequence++;
    inter->round = 0;
    inter->has_data = intra->phase.kind != LULL_PHASE_BROADCAST || intra->phase.has_data;
    inter->has_started = true;
    return true;
}

static bool is_active(void *arg)
{
    const struct lull_inter_node *inter = arg;
    /* Pairs with lull_inter_node_begin(), so that a polling thread sees the current phase. */
    return atomic_load_explicit(&inter->is_active, memory_order_acquire);
}

/* Executes as many rounds as it can, and releases the members after the last. */
static int poll_rounds(lull_source *source, void *arg)
{
    (void)source;
    struct lull_inter_node *inter = arg;
    const lull_job *job = inter->intra->job;
    if (!is_active(inter) || lull_job_has_failed(job) ||
        (!inter->has_started && !try_start(inter))) {
        return 0;
    }
    bool is_barrier = inter->intra->phase.kind == LULL_PHASE_BARRIER;
    struct round round;
    while ((is_barrier ? plan_dissemination : plan_doubling)(inter, &round)) {
        if (!inter->has_sent && round.to != NO_NODE) {
            send_round(inter, &round);
        }
        if (round.from != NO_NODE && !receive_round(inter, &round)) {
            inter->has_sent = true;
            return 0;
        }
        inter->has_sent = false;
        inter->round++;
    }
    /*
     * The rank may compute for a long time once its call has returned, so first wait until none of
     * its control messages needs its progress any more.
     */
    if (atomic_load(&job->network->pending_control_messages) != 0) {
        return 0;
    }
    inter->has_started = false;
    /* This must precede the release, after which the leader may activate the next phase. */
    LULL_SET(&inter->is_active, false);
    lull_intra_node_release(inter->intra, inter->word);
    return 1;
}

static int arm_rounds(void *arg)
{
    struct lull_inter_node *inter = arg;
    if (is_active(inter) && !inter->has_started) {
        lull_intra_node_subscribe(inter->intra);
    }
    return 0;
}

int lull_inter_node_open(struct lull_inter_node *inter, struct lull_intra_node *intra)
{
    const lull_job *job = intra->job;
    inter->intra = intra;
    inter->self = job->directory.locations[job->rank].node;
    inter->nodes = job->directory.node_count;
    const lull_source_options options = {.size = sizeof options,
                                         .name = "job collectives",
                                         .arg = inter,
                                         .poll = poll_rounds,
                                         .pending = is_active,
                                         .arm = arm_rounds,
                                         .flags = LULL_SOURCE_NOTIFIED};
    return lull_source_add(job->engine, &options, &inter->source);
}

void lull_inter_node_begin(struct lull_inter_node *inter)
{
    atomic_store_explicit(&inter->is_active, true, memory_order_release);
    /* Try to send the first round now, so that it travels while the rank computes. */
    if (lull_source_trylock(inter->source)) {
        poll_rounds(inter->source, inter);
        lull_source_unlock(inter->source);
    }
    lull_engine_notify(inter->intra->job->engine);
}
