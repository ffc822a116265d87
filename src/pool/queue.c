/* The priority queue of tasks: a binary heap and a list ordered by age. See queue.h. */
#include "pool/queue.h"

#include <stdbool.h>

static bool comes_before(const struct lull_queue_entry *first,
                         const struct lull_queue_entry *second)
{
    return first->priority != second->priority ? first->priority > second->priority
                                               : first->order < second->order;
}

static void store(struct lull_queue *queue, uint32_t index, struct lull_queue_entry *entry)
{
    queue->heap[index] = entry;
    entry->heap_position = index + 1;
}

/* Moves the hole at `index` up or down to where `entry` belongs, and fills it. */
static void sift(struct lull_queue *queue, uint32_t index, struct lull_queue_entry *entry)
{
    struct lull_queue_entry **heap = queue->heap;
    while (index > 0 && comes_before(entry, heap[(index - 1) / 2])) {
        store(queue, index, heap[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (uint32_t child = 2 * index + 1; child < queue->heap_count; child = 2 * index + 1) {
        if (child + 1 < queue->heap_count && comes_before(heap[child + 1], heap[child])) {
            child++;
        }
        if (!comes_before(heap[child], entry)) {
            break;
        }
        store(queue, index, heap[child]);
        index = child;
    }
    store(queue, index, entry);
}

static void add_to_heap(struct lull_queue *queue, struct lull_queue_entry *entry)
{
    queue->heap_count++;
    sift(queue, queue->heap_count - 1, entry);
}

static bool next_is_outside_heap(const struct lull_queue_entry *entry)
{
    return entry->newer != NULL && entry->newer->heap_position == 0;
}

void lull_queue_insert(struct lull_queue *queue, struct lull_queue_entry *entry)
{
    entry->newer = NULL;
    entry->older = queue->newest;
    entry->order = queue->insertions++;
    entry->heap_position = 0;
    *(entry->older != NULL ? &entry->older->newer : &queue->oldest) = entry;
    queue->newest = entry;
    queue->count++;
    queue->weight += entry->weight;
    queue->urgent += entry->priority == LULL_PRIORITY_URGENT;
    if (entry->older == NULL || entry->older->priority != entry->priority) {
        add_to_heap(queue, entry);
    }
}

void lull_queue_remove(struct lull_queue *queue, struct lull_queue_entry *entry)
{
    if (entry->heap_position != 0 && next_is_outside_heap(entry)) {
        store(queue, entry->heap_position - 1, entry->newer);
    } else if (entry->heap_position != 0 && entry->heap_position - 1 < --queue->heap_count) {
        sift(queue, entry->heap_position - 1, queue->heap[queue->heap_count]);
    }
    *(entry->older != NULL ? &entry->older->newer : &queue->oldest) = entry->newer;
    *(entry->newer != NULL ? &entry->newer->older : &queue->newest) = entry->older;
    queue->count--;
    queue->weight -= entry->weight;
    queue->urgent -= entry->priority == LULL_PRIORITY_URGENT;
}

void lull_queue_set_priority(struct lull_queue *queue, struct lull_queue_entry *entry,
                             int64_t priority)
{
    if (next_is_outside_heap(entry)) {
        add_to_heap(queue, entry->newer);
    }
    queue->urgent -= entry->priority == LULL_PRIORITY_URGENT;
    queue->urgent += priority == LULL_PRIORITY_URGENT;
    entry->priority = priority;
    if (entry->heap_position == 0) {
        add_to_heap(queue, entry);
    } else {
        sift(queue, entry->heap_position - 1, entry);
    }
}

struct lull_queue_entry *lull_queue_take(struct lull_queue *queue, uint64_t now)
{
    struct lull_queue_entry *entry = queue->heap[0];
    if (entry != queue->oldest && entry->priority != LULL_PRIORITY_URGENT &&
        now >= queue->oldest->queued_at + LULL_QUEUE_AGING_NS &&
        ++queue->bypasses == LULL_QUEUE_AGING_PERIOD) {
        entry = queue->oldest;
    }
    if (entry == queue->oldest) {
        queue->bypasses = 0;
    }
    lull_queue_remove(queue, entry);
    return entry;
}
