/* Releasing and freeing removed sources. reclaim.h explains the protocol. */
#include "engine/reclaim.h"

#include "wait/callback.h"
#include "wait/poll.h"

#include <stdlib.h>

void lull_reclaim_unref(lull_source *source)
{
    if (--source->references == 0) {
        free(source);
    }
}

static bool is_unused(void *arg)
{
    lull_source *source = arg;
    const struct lull_context *context = lull_context_first(source->engine);
    /* Pairs with the stores of the hazard pointer, so that callbacks come before `release`. */
    while (context != NULL &&
           atomic_load_explicit(&context->hazard, memory_order_acquire) != source) {
        context = context->next;
    }
    return context == NULL;
}

static void release(lull_source *source)
{
    lull_engine *engine = source->engine;
    lull_trace_probe_remove(&source->probe);
    if (source->options.release != NULL) {
        source->options.release(source->options.arg);
    }
    pthread_mutex_lock(&engine->mutex);
    lull_reclaim_unref(source);
    pthread_mutex_unlock(&engine->mutex);
}

/* Unlinks and returns a retired source that no thread is using, or returns NULL. */
static lull_source *pop_unused(lull_engine *engine)
{
    pthread_mutex_lock(&engine->mutex);
    lull_source *source = TAILQ_FIRST(&engine->retired);
    while (source != NULL && !is_unused(source)) {
        source = TAILQ_NEXT(source, link);
    }
    if (source != NULL) {
        TAILQ_REMOVE(&engine->retired, source, link);
    }
    pthread_mutex_unlock(&engine->mutex);
    return source;
}

void lull_reclaim_retired(lull_engine *engine)
{
    for (lull_source *source = NULL; (source = pop_unused(engine)) != NULL;) {
        release(source);
        /* The `release` callback may have changed a waiter's condition. */
        lull_engine_notify(engine);
    }
}

void lull_reclaim_source(lull_source *source)
{
    lull_engine *engine = source->engine;
    if (!lull_in_callback()) {
        lull_poll_forever(is_unused, source);
        release(source);
        return;
    }
    /*
     * The source is retired only after the caller's heavy fence. Before it, another thread that
     * scans the hazard pointers could miss one, and release the source too early.
     */
    pthread_mutex_lock(&engine->mutex);
    TAILQ_INSERT_HEAD(&engine->retired, source, link);
    pthread_mutex_unlock(&engine->mutex);
    lull_reclaim_retired(engine);
}
