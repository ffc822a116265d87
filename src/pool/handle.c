/* The public calls on a task's handle that never wait: cancel, set the priority and release. */
#include "pool/pool.h"
#include "pool/submit_queue.h"
#include "pool/task.h"
#include "pool/throttle.h"

static int fail_as_ended(void)
{
    return lull_fail(-EALREADY, "the task has already ended or been cancelled");
}

int lull_task_cancel(lull_task *task)
{
    lull_pool *pool = task->pool;
    if (lull_pool_is_inherited(pool)) {
        return lull_pool_fail_inherited();
    }
    enum lull_task_state state = lull_task_lock(task);
    if (state == LULL_TASK_QUEUED) {
        /* Hold a reference: `cancelled` may release the handle, which may be the last one. */
        pool->references++;
        lull_task_discard(task);
        lull_pool_unlock_and_unref(pool);
        return 0;
    }
    if (state == LULL_TASK_RUNNING) {
        LULL_SET(&task->must_return, true);
        if (task->worker != NULL) {
            lull_throttle_wake_waiter(task->worker);
        }
    }
    lull_pool_unlock(pool);
    return state == LULL_TASK_RUNNING
               ? lull_fail(-EINPROGRESS, "the task is running, and has been asked to return")
               : fail_as_ended();
}

int lull_task_set_priority(lull_task *task, int priority)
{
    if (lull_pool_is_inherited(task->pool)) {
        return lull_pool_fail_inherited();
    }
    enum lull_task_state state = lull_task_lock(task);
    task->base_priority = priority;
    lull_task_update_priority(task);
    lull_pool_unlock(task->pool);
    return state <= LULL_TASK_RUNNING ? 0 : fail_as_ended();
}

void lull_task_release(lull_task *task)
{
    if (task == NULL || lull_pool_is_inherited(task->pool)) {
        return;
    }
    lull_pool *pool = task->pool;
    enum lull_task_state state = lull_task_lock(task);
    task->has_handle = false;
    if (state >= LULL_TASK_COMPLETED) {
        lull_free_list_push(pool, task);
    }
    lull_pool_unlock_and_unref(pool);
}
