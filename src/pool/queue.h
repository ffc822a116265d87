/*
 * The tasks that have not started: highest rank first, equal ranks by age, and a turn now and then
 * for the oldest of all, so that none starves. It takes no lock and reads no clock.
 *
 * Every entry is in a list by age. One that follows an entry of its own rank there need not be in
 * the heap: nothing can come between the two, so it inherits that entry's place. A stream of equal
 * ranks therefore takes constant time a task.
 */
#ifndef LULL_POOL_QUEUE_H
#define LULL_POOL_QUEUE_H

#include "sys/futex.h"

#include <limits.h>
#include <stddef.h>

/* Above every priority: someone waits for the task. The oldest entry's turn never precedes it. */
#define LULL_RANK_URGENT ((int64_t)INT_MAX + 1)

/* Once the oldest entry has waited this long, it gets one turn in every so many. */
#define LULL_QUEUE_PATIENCE_NS (100 * LULL_MS)
enum {
    LULL_QUEUE_TURNS = 8
};

struct lull_queue_entry {
    struct lull_queue_entry *newer;
    struct lull_queue_entry *older;
    int64_t rank;
    uint64_t order;
    uint64_t queued_at;
    uint32_t weight;
    uint32_t place; /* its index in the heap plus one, or 0 outside it */
};

struct lull_queue {
    struct lull_queue_entry *oldest;
    struct lull_queue_entry *newest;
    size_t count;
    uint64_t weight;
    size_t urgent; /* entries of that rank */
    uint64_t insertions;
    unsigned overtakings; /* of an oldest entry whose patience had run out, since its last turn */
    uint32_t heap_count;
    struct lull_queue_entry **heap; /* the owner's, with room for every entry */
};

/* The caller has set the entry's rank, queued_at and weight. */
void lull_queue_insert(struct lull_queue *queue, struct lull_queue_entry *entry);

void lull_queue_remove(struct lull_queue *queue, struct lull_queue_entry *entry);

void lull_queue_set_rank(struct lull_queue *queue, struct lull_queue_entry *entry, int64_t rank);

/* Removes the entry whose turn it is. The queue is not empty. */
struct lull_queue_entry *lull_queue_take(struct lull_queue *queue, uint64_t now);

static inline int64_t lull_queue_top_rank(const struct lull_queue *queue)
{
    return queue->count != 0 ? queue->heap[0]->rank : INT64_MIN;
}

#endif
