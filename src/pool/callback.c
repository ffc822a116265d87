/* Calls into the user's tasks and hooks. See callback.h. */
#include "pool/callback.h"

#include "sys/stack.h"

enum {
    /* How many tasks may nest on a stack whose size is unknown, such as a fiber's. */
    MAX_BLIND_DEPTH = 4
};

LULL_THREAD_LOCAL struct lull_pool_thread lull_pool_thread;

bool lull_task_fits_on_stack(void)
{
    if (lull_pool_thread.task == NULL) {
        return true;
    }
    size_t size = 0;
    size_t left = 0;
    if (lull_stack_measure(&size, &left)) {
        return left >= size / 2;
    }
    unsigned depth = 0;
    for (const lull_task *task = lull_pool_thread.task; task != NULL && depth < MAX_BLIND_DEPTH;
         task = task->outer) {
        depth++;
    }
    return depth < MAX_BLIND_DEPTH;
}

void lull_worker_call_hook(struct lull_worker *worker, lull_worker_fn hook)
{
    if (hook != NULL) {
        worker->in_hook = true;
        hook(worker->number, worker->pool->options.arg);
        worker->in_hook = false;
    }
}
