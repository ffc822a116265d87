/*
 * Calls into the user's tasks and hooks. Each thread keeps a stack of frames that says which pools
 * and tasks it is running, so that the pool can detect calls that would deadlock. Nothing here uses
 * the pool's lock, and the user's code must be called without it.
 */
#ifndef LULL_POOL_CALLBACK_H
#define LULL_POOL_CALLBACK_H

#include "pool/state.h"

/* One frame spans a worker thread's whole life, or one callback of a task. */
struct lull_pool_frame {
    const struct lull_pool_frame *outer;
    const lull_pool *pool;
    const lull_task *task;      /* NULL in a worker's outermost frame */
    struct lull_worker *worker; /* set if this thread is a worker, of any pool */
};

/* The calling thread's innermost frame, or NULL. */
extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL const struct lull_pool_frame *lull_pool_frame;

/* Returns the calling thread's worker if it belongs to `pool`, or else NULL. */
static inline struct lull_worker *lull_current_worker(const lull_pool *pool)
{
    struct lull_worker *worker = lull_pool_frame != NULL ? lull_pool_frame->worker : NULL;
    return worker != NULL && worker->pool == pool ? worker : NULL;
}

/* Whether one of the task's callbacks is on the calling thread's stack. */
static inline bool lull_task_runs_here(const lull_task *task)
{
    const struct lull_pool_frame *frame = lull_pool_frame;
    while (frame != NULL && frame->task != task) {
        frame = frame->outer;
    }
    return frame != NULL;
}

static inline void lull_task_call(lull_task *task, lull_task_fn callback)
{
    const struct lull_pool_frame *outer = lull_pool_frame;
    struct lull_pool_frame frame = {outer, task->pool, task, outer != NULL ? outer->worker : NULL};
    lull_pool_frame = &frame;
    callback(task, task->arg);
    lull_pool_frame = outer;
}

/* A NULL hook is ignored. */
void lull_worker_call_hook(struct lull_worker *worker, lull_worker_fn hook);

#endif
