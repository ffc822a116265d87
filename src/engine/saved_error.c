/* Saving an error and its message, and returning them later or on another thread. */
#include "engine/saved_error.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

/* Returns false, and changes nothing, if an earlier error is still saved. */
static bool save(struct lull_saved_error *error, int code)
{
    if (error->code != 0) {
        return false;
    }
    error->code = code;
    (void)snprintf(error->message, sizeof error->message, "%s", lull_last_error());
    return true;
}

void lull_saved_error_record(struct lull_context *context, int code)
{
    /* Counting it as an event keeps the check for errors off the path of an idle pass. */
    context->handled += save(&context->error, code);
}

void lull_saved_error_record_callback(struct lull_context *context, const char *callback, int code,
                                      unsigned count_before)
{
    if (lull_error_count == count_before) {
        const lull_source *source = atomic_load_explicit(&context->hazard, memory_order_relaxed);
        lull_set_error(code, "`%s` of source \"%s\" failed: %s", callback, source->name,
                       strerror(code > INT_MIN ? -code : 0));
    }
    lull_saved_error_record(context, code);
}

void lull_saved_error_publish(lull_engine *engine, int code)
{
    pthread_mutex_lock(&engine->mutex);
    if (save(&engine->thread_error, code)) {
        atomic_fetch_or(&engine->generation, LULL_GENERATION_ERROR);
    }
    pthread_mutex_unlock(&engine->mutex);
    lull_engine_notify(engine);
}

bool lull_saved_error_collect(lull_engine *engine, struct lull_saved_error *out)
{
    pthread_mutex_lock(&engine->mutex);
    bool found = engine->thread_error.code != 0;
    if (found) {
        *out = engine->thread_error;
        engine->thread_error.code = 0;
        atomic_fetch_and(&engine->generation, ~LULL_GENERATION_ERROR);
    }
    pthread_mutex_unlock(&engine->mutex);
    return found;
}

int lull_saved_error_report(struct lull_saved_error *error)
{
    int code = error->code;
    error->code = 0;
    return lull_set_error(code, "%s", error->message);
}
