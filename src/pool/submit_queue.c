/* Transfers tasks from the submit queue to the priority queue. See submit_queue.h. */
#include "pool/submit_queue.h"

#include <stdlib.h>

/*
 * The caller has locked the submit queue. This unlocks it before it inserts the tasks, so that
 * submitters do not wait for the insertions.
 */
static void transfer_and_unlock(lull_pool *pool)
{
    struct lull_submit_queue *submit_queue = &pool->submit_queue;
    struct lull_queue_entry *entry = submit_queue->first;
    pool->refused = submit_queue->refused;
    if (entry != NULL) {
        submit_queue->first = NULL;
        submit_queue->end = &submit_queue->first;
        LULL_SET(&pool->submitted_priority, INT64_MIN);
    }
    if (pool->free_list != NULL) {
        pool->free_list_tail->newer = submit_queue->free_list;
        submit_queue->free_list = pool->free_list;
        pool->free_list = NULL;
    }
    pthread_mutex_unlock(&submit_queue->mutex);
    while (entry != NULL) {
        struct lull_queue_entry *next = entry->newer;
        lull_task *task = (lull_task *)entry;
        LULL_SET(&task->state, LULL_TASK_QUEUED);
        pool->references += task->has_handle;
        lull_queue_insert(&pool->queue, entry);
        entry = next;
    }
}

void lull_submit_queue_transfer(lull_pool *pool)
{
    pthread_mutex_lock(&pool->submit_queue.mutex);
    transfer_and_unlock(pool);
}

void lull_submit_queue_transfer_and_set(lull_pool *pool, bool needs_dispatch)
{
    pthread_mutex_lock(&pool->submit_queue.mutex);
    pool->submit_queue.needs_dispatch = needs_dispatch;
    transfer_and_unlock(pool);
}

void lull_free_list_push(lull_pool *pool, lull_task *task)
{
    if (pool->free_list == NULL) {
        pool->free_list_tail = &task->entry;
    }
    task->entry.newer = pool->free_list;
    pool->free_list = &task->entry;
}

struct lull_queue_entry *lull_free_list_take(lull_pool *pool)
{
    /* The transfer joins the pool's free list to the submit queue's. */
    lull_submit_queue_transfer(pool);
    pthread_mutex_lock(&pool->submit_queue.mutex);
    struct lull_queue_entry *free_list = pool->submit_queue.free_list;
    pool->submit_queue.free_list = NULL;
    pthread_mutex_unlock(&pool->submit_queue.mutex);
    return free_list;
}

void lull_free_list_destroy(struct lull_queue_entry *free_list)
{
    while (free_list != NULL) {
        struct lull_queue_entry *next = free_list->newer;
        free(free_list);
        free_list = next;
    }
}
