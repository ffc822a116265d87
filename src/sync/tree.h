/*
 * A combining tree, for barriers and reductions. Each node has its own cache line, and counts the
 * arrivals of up to `fan_in` children. The party that completes a node goes on to arrive at the
 * node's parent. The arrival that completes the root also releases the waiters, so no party has
 * anything more to do for the others.
 *
 * The nodes are an array that holds one level after another, leaves first, so the root is the last.
 * They hold no pointers, so they can be in memory that processes share.
 *
 * The first half of this file is the tree's shape and its traversal, which leave the contents of a
 * node to the user: a job's collectives keep operands there. The second half is the tree of plain
 * counters that the thread barrier uses.
 *
 * Checked by tests/models/spin/barrier.pml and tests/models/relacy/barrier.c.
 */
#ifndef LULL_SYNC_TREE_H
#define LULL_SYNC_TREE_H

#include "sys/cpu.h"

static inline unsigned lull_tree_parents(unsigned children, unsigned fan_in)
{
    return (children + fan_in - 1) / fan_in;
}

/* Returns the number of nodes. */
static inline size_t lull_tree_size(unsigned parties, unsigned fan_in)
{
    size_t nodes = 1;
    for (unsigned width = parties; width > fan_in; width = lull_tree_parents(width, fan_in)) {
        nodes += lull_tree_parents(width, fan_in);
    }
    return nodes;
}

static inline unsigned lull_tree_root_children(unsigned parties, unsigned fan_in)
{
    unsigned width = parties;
    while (width > fan_in) {
        width = lull_tree_parents(width, fan_in);
    }
    return width;
}

/*
 * Records the arrival of child number `child` at the node with index `node`, which has `children`
 * in all. Returns whether that arrival completed the node.
 */
typedef bool (*lull_tree_arrive_fn)(void *arg, size_t node, unsigned child, unsigned children);

/*
 * Arrives at the party's leaf, and then at the parent of each node that it completes. Returns
 * whether it completed the root. It is always inlined, so that `fan_in` and `arrive` are constants.
 */
LULL_INLINE bool lull_tree_climb(unsigned parties, unsigned fan_in, unsigned party,
                                 lull_tree_arrive_fn arrive, void *arg)
{
    size_t level_start = 0;
    unsigned width = parties;
    for (unsigned child = party;; child /= fan_in) {
        unsigned remaining = width - child / fan_in * fan_in;
        unsigned children = remaining < fan_in ? remaining : fan_in;
        if (!arrive(arg, level_start + child / fan_in, child % fan_in, children)) {
            return false;
        }
        if (width <= fan_in) {
            return true;
        }
        width = lull_tree_parents(width, fan_in);
        level_start += width;
    }
}

/*
 * ---- The tree of counters ----
 *
 * All zeroes is its initial state. The counts only grow, so nothing is reset between phases. A
 * party arrives at a phase only after it has seen the previous one complete, so no count gets a
 * phase ahead.
 */

#define LULL_TREE_FAN_IN 4U

struct lull_tree_node {
    LULL_OWN_LINE _Atomic uint64_t arrivals;
};

struct lull_tree {
    struct lull_tree_node *nodes;
    struct lull_tree_node *root;
    unsigned parties;
    unsigned root_children;
};

/* Returns the tree at `nodes`, an array of lull_tree_size(parties, LULL_TREE_FAN_IN) elements. */
static inline struct lull_tree lull_tree_at(struct lull_tree_node *nodes, unsigned parties)
{
    return (struct lull_tree){nodes, nodes + lull_tree_size(parties, LULL_TREE_FAN_IN) - 1, parties,
                              lull_tree_root_children(parties, LULL_TREE_FAN_IN)};
}

struct lull_tree_arrival {
    struct lull_tree_node *nodes;
    uint64_t phase;
};

/*
 * The addition is seq_cst for two reasons: it carries the party's earlier writes to the root, and
 * at the root it must precede the caller's check for sleeping threads (see wait/eventcount.h).
 */
static inline bool lull_tree_count(void *arg, size_t node, unsigned child, unsigned children)
{
    (void)child;
    const struct lull_tree_arrival *arrival = arg;
    return atomic_fetch_add(&arrival->nodes[node].arrivals, 1) + 1 == arrival->phase * children;
}

/* Counts a party's arrival, and returns whether it completed the phase. Phases count from 1. */
static inline bool lull_tree_arrive(const struct lull_tree *tree, unsigned party, uint64_t phase)
{
    struct lull_tree_arrival arrival = {tree->nodes, phase};
    return lull_tree_climb(tree->parties, LULL_TREE_FAN_IN, party, lull_tree_count, &arrival);
}

static inline bool lull_tree_lacks_one(void *arg, size_t node, unsigned child, unsigned children)
{
    (void)child;
    const struct lull_tree_arrival *arrival = arg;
    return LULL_GET(&arrival->nodes[node].arrivals) + 1 == arrival->phase * children;
}

/*
 * Whether the arrival of a party that has not arrived would complete the phase. If so, that stays
 * true until it arrives.
 */
static inline bool lull_tree_is_last(const struct lull_tree *tree, unsigned party, uint64_t phase)
{
    struct lull_tree_arrival arrival = {tree->nodes, phase};
    return lull_tree_climb(tree->parties, LULL_TREE_FAN_IN, party, lull_tree_lacks_one, &arrival);
}

/* If it returns true, the caller has acquired what every party wrote before it arrived. */
static inline bool lull_tree_is_complete(const struct lull_tree *tree, uint64_t phase)
{
    return atomic_load_explicit(&tree->root->arrivals, memory_order_acquire) >=
           phase * tree->root_children;
}

#endif
