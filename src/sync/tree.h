/*
 * A combining tree that counts arrivals at a barrier. Its nodes hold no pointers, so they can be in
 * memory that processes share, and all zeroes is their initial state.
 *
 * Each node has its own cache line, and counts the arrivals of up to four children. The party that
 * completes a node goes on to arrive at the node's parent. The counts only grow, so nothing is
 * reset between phases, and the arrival that completes the root also releases the waiters: no party
 * has anything more to do for the others. A party arrives at a phase only after it has seen the
 * previous one complete, so no count gets a phase ahead.
 *
 * Checked by tests/models/spin/barrier.pml and tests/models/relacy/barrier.c.
 */
#ifndef LULL_SYNC_TREE_H
#define LULL_SYNC_TREE_H

#include "sys/cpu.h"

#define LULL_TREE_FAN_IN 4U

struct lull_tree_node {
    LULL_OWN_LINE _Atomic uint64_t arrivals;
};

/* A process's view of a tree. The levels are stored leaves first, so the root is the last node. */
struct lull_tree {
    struct lull_tree_node *nodes;
    struct lull_tree_node *root;
    unsigned parties;
    unsigned root_children;
};

static inline unsigned lull_tree_parents(unsigned children)
{
    return (children + LULL_TREE_FAN_IN - 1) / LULL_TREE_FAN_IN;
}

static inline size_t lull_tree_nodes(unsigned parties)
{
    size_t nodes = 1;
    for (unsigned width = parties; width > LULL_TREE_FAN_IN; width = lull_tree_parents(width)) {
        nodes += lull_tree_parents(width);
    }
    return nodes;
}

/* Returns the view of the tree at `nodes`, an array of lull_tree_nodes(parties) elements. */
static inline struct lull_tree lull_tree_at(struct lull_tree_node *nodes, unsigned parties)
{
    unsigned width = parties;
    while (width > LULL_TREE_FAN_IN) {
        width = lull_tree_parents(width);
    }
    return (struct lull_tree){nodes, nodes + lull_tree_nodes(parties) - 1, parties, width};
}

/*
 * Counts a party's arrival, and returns whether it completed the phase. Phases count from 1. The
 * additions are seq_cst for two reasons: they carry each party's earlier writes to the root, and
 * the last one must precede the caller's check for sleeping threads (see wait/eventcount.h).
 */
static inline bool lull_tree_arrive(const struct lull_tree *tree, unsigned party, uint64_t phase)
{
    struct lull_tree_node *level = tree->nodes;
    unsigned width = tree->parties;
    for (unsigned child = party;; child /= LULL_TREE_FAN_IN) {
        unsigned from_first = width - child / LULL_TREE_FAN_IN * LULL_TREE_FAN_IN;
        unsigned children = from_first < LULL_TREE_FAN_IN ? from_first : LULL_TREE_FAN_IN;
        struct lull_tree_node *node = &level[child / LULL_TREE_FAN_IN];
        if (atomic_fetch_add(&node->arrivals, 1) + 1 != phase * children) {
            return false;
        }
        if (node == tree->root) {
            return true;
        }
        width = lull_tree_parents(width);
        level += width;
    }
}

/* If it returns true, the caller has acquired what every party wrote before it arrived. */
static inline bool lull_tree_is_complete(const struct lull_tree *tree, uint64_t phase)
{
    return atomic_load_explicit(&tree->root->arrivals, memory_order_acquire) >=
           phase * tree->root_children;
}

#endif
