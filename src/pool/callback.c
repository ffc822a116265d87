/* Calls into the user's tasks and hooks. See callback.h. */
#include "pool/callback.h"

LULL_THREAD_LOCAL const struct lull_pool_frame *lull_pool_frame;

void lull_worker_call_hook(struct lull_worker *worker, lull_worker_fn hook)
{
    if (hook != NULL) {
        worker->in_hook = true;
        hook(worker->number, worker->pool->options.arg);
        worker->in_hook = false;
    }
}
