/* A min-heap of timers, by time and then by order of insertion. */
#ifndef LULL_ENGINE_HEAP_H
#define LULL_ENGINE_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lull_heap_node {
    uint64_t time;
    uint64_t order;
    size_t place; /* its index plus one, or 0 outside the heap */
};

struct lull_heap {
    struct lull_heap_node **nodes;
    size_t count;
    size_t capacity;
    uint64_t insertions;
};

/* Makes room for `count` nodes, so that inserting cannot fail. */
bool lull_heap_reserve(struct lull_heap *heap, size_t count);

void lull_heap_insert(struct lull_heap *heap, struct lull_heap_node *node, uint64_t time);

/* Does nothing to a node outside the heap. */
void lull_heap_remove(struct lull_heap *heap, struct lull_heap_node *node);

static inline struct lull_heap_node *lull_heap_first(const struct lull_heap *heap)
{
    return heap->count > 0 ? heap->nodes[0] : NULL;
}

#endif
