/*
 * The inter-node collective: the part of a phase (collectives/intra_node.h) that runs between the
 * leaders of the nodes. It is driven by a source of the leader's engine, and its traffic consists
 * of control messages (transport/control.h).
 *
 * A barrier uses the dissemination algorithm. In round k, node n signals node n + 2^k, so after
 * ceil(log2(nodes)) rounds each node has had a signal from every other, directly or indirectly.
 *
 * A phase with data uses recursive doubling. In round k, nodes whose numbers differ in bit k - 1
 * exchange their data. Both combine it with the lower node's data as the left operand, so all nodes
 * end with identical bits. If the number of nodes is not a power of two, each extra node first
 * sends its data to a partner, and at the end receives the result from that partner.
 */
#ifndef LULL_JOB_COLLECTIVES_INTER_NODE_H
#define LULL_JOB_COLLECTIVES_INTER_NODE_H

#include "job/collectives/intra_node.h"

struct lull_inter_node {
    /* These are constant. */
    LULL_OWN_LINE struct lull_intra_node *intra;
    lull_source *source;
    int self;
    int nodes;
    /* Every pass reads this. It is set from the leader's arrival at a phase until its release. */
    LULL_OWN_LINE atomic_bool is_active;
    /* The source's lock guards the rest. */
    LULL_OWN_LINE uint32_t sequence; /* the number of the current inter-node collective */
    int round;
    bool has_started; /* all members have arrived, and the rounds have begun */
    bool has_sent;    /* in the current round */
    bool has_data;    /* false only in a broadcast whose data has not reached this node */
    uint64_t word;
};

LULL_ASSERT_APART(struct lull_inter_node, nodes, is_active);
LULL_ASSERT_APART(struct lull_inter_node, is_active, sequence);

/* Adds the source. Only the leader calls it, once the directory is complete. */
int lull_inter_node_open(struct lull_inter_node *inter, struct lull_intra_node *intra);

/* The leader calls it after arriving at a phase that spans nodes. */
void lull_inter_node_begin(struct lull_inter_node *inter);

#endif
