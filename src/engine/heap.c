/* The binary heap of heap.h. Each node knows its position, so any node can be removed. */
#include "engine/heap.h"

#include <stdlib.h>

bool lull_heap_reserve(struct lull_heap *heap, size_t count)
{
    if (count <= heap->capacity) {
        return true;
    }
    struct lull_heap_node **nodes = reallocarray(heap->nodes, 2 * count, sizeof(void *));
    if (nodes == NULL) {
        return false;
    }
    heap->nodes = nodes;
    heap->capacity = 2 * count;
    return true;
}

static bool comes_before(const struct lull_heap_node *first, const struct lull_heap_node *second)
{
    return first->time != second->time ? first->time < second->time : first->order < second->order;
}

static void put(struct lull_heap *heap, size_t index, struct lull_heap_node *node)
{
    heap->nodes[index] = node;
    node->position = index + 1;
}

/* Moves the hole at `index` up or down to where `node` belongs, and fills it. */
static void sift(struct lull_heap *heap, size_t index, struct lull_heap_node *node)
{
    while (index > 0 && comes_before(node, heap->nodes[(index - 1) / 2])) {
        put(heap, index, heap->nodes[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (size_t child = 2 * index + 1; child < heap->count; child = 2 * index + 1) {
        if (child + 1 < heap->count && comes_before(heap->nodes[child + 1], heap->nodes[child])) {
            child++;
        }
        if (!comes_before(heap->nodes[child], node)) {
            break;
        }
        put(heap, index, heap->nodes[child]);
        index = child;
    }
    put(heap, index, node);
}

void lull_heap_insert(struct lull_heap *heap, struct lull_heap_node *node, uint64_t time)
{
    node->time = time;
    node->order = heap->insertions++;
    heap->count++;
    sift(heap, heap->count - 1, node);
}

void lull_heap_remove(struct lull_heap *heap, struct lull_heap_node *node)
{
    if (node->position == 0) {
        return;
    }
    heap->count--;
    if (node->position - 1 < heap->count) {
        sift(heap, node->position - 1, heap->nodes[heap->count]);
    }
    node->position = 0;
}
