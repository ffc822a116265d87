#include "engine/handle.h"

#include "wait/poll.h"

#include <stdlib.h>

static void release(struct lull_handle *handle)
{
    if (handle->release != NULL) {
        handle->release(handle->arg);
    }
    free(handle);
}

void lull_handle_begin_call(struct lull_handle *handle)
{
    atomic_store_explicit(&handle->running, true, memory_order_relaxed);
    pthread_mutex_unlock(&handle->engine->mutex);
}

void lull_handle_end_call(struct lull_handle *handle)
{
    lull_engine *engine = handle->engine;
    if (handle->orphaned) {
        pthread_mutex_unlock(&engine->mutex);
        release(handle);
        pthread_mutex_lock(&engine->mutex);
    } else {
        /* The last access: a remover that sees this goes on to free the object. */
        atomic_store_explicit(&handle->running, false, memory_order_release);
    }
}

static bool has_stopped(void *arg)
{
    struct lull_handle *handle = arg;
    return !atomic_load_explicit(&handle->running, memory_order_acquire);
}

void lull_handle_finish_removal(struct lull_handle *handle)
{
    bool orphaned = lull_in_callback() && !has_stopped(handle);
    handle->removed = true;
    handle->orphaned = orphaned;
    pthread_mutex_unlock(&handle->engine->mutex);
    if (!orphaned) {
        lull_poll_forever(has_stopped, handle);
        release(handle);
    }
}
