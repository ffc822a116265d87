/*
 * Calls into the user's tasks and hooks. Each thread keeps a list of the tasks that it is running,
 * so that the pool can detect calls that would deadlock. The list is linked through the tasks and
 * not through the stack: a task that leaves by longjmp() or an exception never ends and is never
 * freed, so the list stays valid. Nothing here uses the pool's lock, and the user's code must be
 * called without it.
 */
#ifndef LULL_POOL_CALLBACK_H
#define LULL_POOL_CALLBACK_H

#include "pool/state.h"

struct lull_pool_thread {
    lull_task *task;            /* the innermost task whose callback it is in, or NULL */
    struct lull_worker *worker; /* set if this thread is a worker, of any pool */
};

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_pool_thread lull_pool_thread;

/* Returns the calling thread's worker if it belongs to `pool`, or else NULL. */
static inline struct lull_worker *lull_current_worker(const lull_pool *pool)
{
    struct lull_worker *worker = lull_pool_thread.worker;
    return worker != NULL && worker->pool == pool ? worker : NULL;
}

/* Returns the calling thread's worker, of any pool, if it is running a task, or else NULL. */
static inline struct lull_worker *lull_busy_worker(void)
{
    struct lull_worker *worker = lull_pool_thread.worker;
    return worker != NULL && !worker->in_hook && !lull_pool_is_inherited(worker->pool) ? worker
                                                                                       : NULL;
}

/* Whether one of the task's callbacks is on the calling thread's stack. */
static inline bool lull_task_runs_here(const lull_task *task)
{
    return LULL_GET(&task->thread) == &lull_pool_thread;
}

static inline void lull_task_call(lull_task *task, lull_task_fn callback)
{
    task->outer = lull_pool_thread.task;
    lull_pool_thread.task = task;
    LULL_SET(&task->thread, &lull_pool_thread);
    callback(task, task->arg);
    LULL_SET(&task->thread, NULL);
    lull_pool_thread.task = task->outer;
}

/* Whether the calling thread has enough stack left to run one more nested task. */
bool lull_task_fits_on_stack(void);

/* A NULL hook is ignored. */
void lull_worker_call_hook(struct lull_worker *worker, lull_worker_fn hook);

#endif
