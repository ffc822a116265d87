/* A binary min-heap for timers, ordered by time and then by order of insertion. */
#ifndef LULL_ENGINE_HEAP_H
#define LULL_ENGINE_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lull_heap_node {
    uint64_t time;
    uint64_t order;  /* the heap's `insertions` when the node was inserted */
    size_t position; /* its index plus one, or 0 while it is not in the heap */
};

struct lull_heap {
    struct lull_heap_node **nodes;
    size_t count;
    size_t capacity;
    uint64_t insertions;
};

/* Makes room for `count` nodes, so that inserting cannot fail. Returns false if it cannot. */
bool lull_heap_reserve(struct lull_heap *heap, size_t count);

void lull_heap_insert(struct lull_heap *heap, struct lull_heap_node *node, uint64_t time);

/* Does nothing if the node is not in the heap. */
void lull_heap_remove(struct lull_heap *heap, struct lull_heap_node *node);

static inline struct lull_heap_node *lull_heap_first(const struct lull_heap *heap)
{
    return heap->count > 0 ? heap->nodes[0] : NULL;
}

#endif
