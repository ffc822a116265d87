/*
 * The priority queue of tasks that have not started. The highest priority goes first, and equal
 * priorities go in the order of insertion. So that no task starves, the oldest one is taken now and
 * then whatever its priority (aging). The queue takes no lock and reads no clock.
 *
 * Every entry is in a list ordered by age. An entry that directly follows one of the same priority
 * in that list need not be in the heap: nothing can come between the two, so it takes over that
 * entry's heap position. A stream of equal priorities therefore takes constant time per task.
 */
#ifndef LULL_POOL_QUEUE_H
#define LULL_POOL_QUEUE_H

#include "sys/nanoseconds.h"

#include <limits.h>
#include <stddef.h>

/*
 * The priorities of a task that a thread is waiting for, which are above all that a user can give.
 * Aging never overrides the urgent one.
 */
#define LULL_PRIORITY_AWAITED ((int64_t)INT_MAX + 1)
#define LULL_PRIORITY_URGENT ((int64_t)INT_MAX + 2)

/*
 * Once the oldest entry has waited for LULL_QUEUE_AGING_NS, one take in every
 * LULL_QUEUE_AGING_PERIOD returns it.
 */
#define LULL_QUEUE_AGING_NS (100 * LULL_MS)
enum {
    LULL_QUEUE_AGING_PERIOD = 8
};

struct lull_queue_entry {
    struct lull_queue_entry *newer;
    struct lull_queue_entry *older;
    int64_t priority;
    uint64_t order; /* its sequence number among the insertions */
    uint64_t queued_at;
    uint32_t weight;
    uint32_t heap_position; /* its index in the heap plus one, or 0 outside it */
};

struct lull_queue {
    struct lull_queue_entry *oldest;
    struct lull_queue_entry *newest;
    size_t count;
    uint64_t weight;
    size_t urgent; /* how many entries have LULL_PRIORITY_URGENT */
    uint64_t insertions;
    /* Times that an aged oldest entry was passed over since the oldest was last taken. */
    unsigned bypasses;
    uint32_t heap_count;
    struct lull_queue_entry **heap; /* allocated by the owner, with room for every entry */
};

/* The caller has set the entry's priority, queued_at and weight. */
void lull_queue_insert(struct lull_queue *queue, struct lull_queue_entry *entry);

void lull_queue_remove(struct lull_queue *queue, struct lull_queue_entry *entry);

void lull_queue_set_priority(struct lull_queue *queue, struct lull_queue_entry *entry,
                             int64_t priority);

/* Removes and returns the entry that should run next. The queue must not be empty. */
struct lull_queue_entry *lull_queue_take(struct lull_queue *queue, uint64_t now);

static inline int64_t lull_queue_top_priority(const struct lull_queue *queue)
{
    return queue->count != 0 ? queue->heap[0]->priority : INT64_MIN;
}

#endif
