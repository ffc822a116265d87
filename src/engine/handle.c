/* Running the callbacks of timers and descriptors, and releasing them after their last use. */
#include "engine/handle.h"

#include "wait/callback.h"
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
    if (handle->release_deferred) {
        pthread_mutex_unlock(&engine->mutex);
        release(handle);
        pthread_mutex_lock(&engine->mutex);
    } else {
        /* Pairs with has_stopped(). A remover that sees this store frees the object at once. */
        atomic_store_explicit(&handle->running, false, memory_order_release);
    }
}

static bool has_stopped(void *arg)
{
    struct lull_handle *handle = arg;
    return !atomic_load_explicit(&handle->running, memory_order_acquire);
}

void lull_handle_remove(void *object, void (*detach)(void *object))
{
    struct lull_handle *handle = object;
    if (handle == NULL) {
        return;
    }
    lull_engine *engine = handle->engine;
    bool release_here = false;
    pthread_mutex_lock(&engine->mutex);
    if (!handle->removed) {
        detach(object);
        handle->removed = true;
        /* A remover that is itself inside a callback must not wait for the object's to return. */
        handle->release_deferred = lull_in_callback() && !has_stopped(handle);
        release_here = !handle->release_deferred;
    }
    pthread_mutex_unlock(&engine->mutex);
    if (release_here) {
        lull_poll_forever(has_stopped, handle);
        release(handle);
    }
}
