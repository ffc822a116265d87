#include "pool/queue.h"

static bool comes_before(const struct lull_queue_entry *first,
                         const struct lull_queue_entry *second)
{
    return first->rank != second->rank ? first->rank > second->rank : first->order < second->order;
}

static void put(struct lull_queue *queue, uint32_t index, struct lull_queue_entry *entry)
{
    queue->heap[index] = entry;
    entry->place = index + 1;
}

/* Moves the hole at `index` up or down to where `entry` belongs, and fills it. */
static void settle(struct lull_queue *queue, uint32_t index, struct lull_queue_entry *entry)
{
    struct lull_queue_entry **heap = queue->heap;
    while (index > 0 && comes_before(entry, heap[(index - 1) / 2])) {
        put(queue, index, heap[(index - 1) / 2]);
        index = (index - 1) / 2;
    }
    for (uint32_t child = 2 * index + 1; child < queue->heap_count; child = 2 * index + 1) {
        if (child + 1 < queue->heap_count && comes_before(heap[child + 1], heap[child])) {
            child++;
        }
        if (!comes_before(heap[child], entry)) {
            break;
        }
        put(queue, index, heap[child]);
        index = child;
    }
    put(queue, index, entry);
}

static void enter_heap(struct lull_queue *queue, struct lull_queue_entry *entry)
{
    queue->heap_count++;
    settle(queue, queue->heap_count - 1, entry);
}

static bool has_follower(const struct lull_queue_entry *entry)
{
    return entry->newer != NULL && entry->newer->place == 0;
}

void lull_queue_insert(struct lull_queue *queue, struct lull_queue_entry *entry)
{
    entry->newer = NULL;
    entry->older = queue->newest;
    entry->order = queue->insertions++;
    entry->place = 0;
    *(entry->older != NULL ? &entry->older->newer : &queue->oldest) = entry;
    queue->newest = entry;
    queue->count++;
    queue->weight += entry->weight;
    queue->urgent += entry->rank == LULL_RANK_URGENT;
    if (entry->older == NULL || entry->older->rank != entry->rank) {
        enter_heap(queue, entry);
    }
}

void lull_queue_remove(struct lull_queue *queue, struct lull_queue_entry *entry)
{
    if (entry->place != 0 && has_follower(entry)) {
        put(queue, entry->place - 1, entry->newer);
    } else if (entry->place != 0 && entry->place - 1 < --queue->heap_count) {
        settle(queue, entry->place - 1, queue->heap[queue->heap_count]);
    }
    *(entry->older != NULL ? &entry->older->newer : &queue->oldest) = entry->newer;
    *(entry->newer != NULL ? &entry->newer->older : &queue->newest) = entry->older;
    queue->count--;
    queue->weight -= entry->weight;
    queue->urgent -= entry->rank == LULL_RANK_URGENT;
}

void lull_queue_set_rank(struct lull_queue *queue, struct lull_queue_entry *entry, int64_t rank)
{
    if (has_follower(entry)) {
        enter_heap(queue, entry->newer);
    }
    queue->urgent -= entry->rank == LULL_RANK_URGENT;
    queue->urgent += rank == LULL_RANK_URGENT;
    entry->rank = rank;
    if (entry->place == 0) {
        enter_heap(queue, entry);
    } else {
        settle(queue, entry->place - 1, entry);
    }
}

struct lull_queue_entry *lull_queue_take(struct lull_queue *queue, uint64_t now)
{
    struct lull_queue_entry *entry = queue->heap[0];
    if (entry != queue->oldest && entry->rank != LULL_RANK_URGENT &&
        now >= queue->oldest->queued_at + LULL_QUEUE_PATIENCE_NS &&
        ++queue->overtakings == LULL_QUEUE_TURNS) {
        entry = queue->oldest;
    }
    if (entry == queue->oldest) {
        queue->overtakings = 0;
    }
    lull_queue_remove(queue, entry);
    return entry;
}
