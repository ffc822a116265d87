/*
 * The workers' side of the submit queue; submit.c is the submitters' side. Each transfer moves new
 * tasks to the priority queue, and hands finished ones back for reuse. Tasks are reused because
 * allocating on one thread and freeing on another would cost more than all the rest of a task's
 * handling.
 */
#ifndef LULL_POOL_SUBMIT_QUEUE_H
#define LULL_POOL_SUBMIT_QUEUE_H

#include "pool/lock.h"

/* Moves all submitted tasks to the priority queue. */
void lull_submit_queue_transfer(lull_pool *pool);

/* The same, and sets `needs_dispatch` before any further task can be submitted. */
void lull_submit_queue_transfer_and_set(lull_pool *pool, bool needs_dispatch);

/* Keeps a finished task that has no handle for reuse. */
void lull_free_list_push(lull_pool *pool, lull_task *task);

/* Removes all reusable tasks from the pool, and returns them for lull_free_list_destroy(). */
struct lull_queue_entry *lull_free_list_take(lull_pool *pool);

/* Frees the tasks. It needs no lock. */
void lull_free_list_destroy(struct lull_queue_entry *free_list);

#endif
