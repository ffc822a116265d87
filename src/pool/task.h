/* Running or discarding a task. Both drop the pool's lock around the task's callback. */
#ifndef LULL_POOL_TASK_H
#define LULL_POOL_TASK_H

#include "pool/lock.h"

/* Returns the eventcount that the task's waiters sleep on. Other tasks share it. */
static inline struct lull_eventcount *lull_task_eventcount(const lull_task *task)
{
    return &task->pool->task_eventcounts[task->entry.order % LULL_POOL_TASK_EVENTCOUNTS];
}

/* Runs a task that was just removed from the queue. `worker` is NULL on an application thread. */
void lull_task_run(lull_task *task, struct lull_worker *worker);

/* Removes a task from the queue, and calls its `cancelled` callback instead of running it. */
void lull_task_discard(lull_task *task);

#endif
