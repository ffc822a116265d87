/* Running or discarding a task. Both drop the pool's lock around the task's callback. */
#ifndef LULL_POOL_TASK_H
#define LULL_POOL_TASK_H

#include "pool/lock.h"

/* Returns the word that the task's waiters sleep on. It is woken only when the task ends. */
static inline const uint32_t *lull_task_word(const lull_task *task)
{
    _Static_assert(sizeof task->state == sizeof(uint32_t), "the state serves as a futex");
    return (const uint32_t *)&task->state;
}

/* It needs no lock. */
static inline enum lull_task_state lull_task_state(const lull_task *task)
{
    /* Pairs with the release in task.c's end(), so that a waiter sees what the task wrote. */
    return atomic_load_explicit(&task->state, memory_order_acquire);
}

/* Takes the pool's lock and returns the task's state, which is never LULL_TASK_SUBMITTED. */
enum lull_task_state lull_task_lock(lull_task *task);

/* Moves a queued task to where its own priority and its waiters put it in the queue. */
void lull_task_update_priority(lull_task *task);

/* Runs a task that was just removed from the queue. `worker` is NULL on an application thread. */
void lull_task_run(lull_task *task, struct lull_worker *worker);

/* Removes a task from the queue, and calls its `cancelled` callback instead of running it. */
void lull_task_discard(lull_task *task);

#endif
