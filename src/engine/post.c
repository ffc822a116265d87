/* Calls that any thread hands to the engine. */
#include "engine/watch.h"

#include <limits.h>
#include <stdlib.h>

struct lull_post {
    struct lull_post *next;
    void (*call)(void *arg);
    void *arg;
};

int lull_engine_post(lull_engine *engine, void (*call)(void *arg), void *arg)
{
    if (call == NULL) {
        return lull_fail(-EINVAL, "the call to post is NULL");
    }
    struct lull_post *post = malloc(sizeof *post);
    if (post == NULL) {
        return lull_fail_memory();
    }
    *post = (struct lull_post){.call = call, .arg = arg};
    pthread_mutex_lock(&engine->mutex);
    bool first = engine->posts == NULL;
    *(first ? &engine->posts : engine->posts_end) = post;
    engine->posts_end = &post->next;
    if (first) {
        atomic_fetch_or(&engine->stamp, LULL_STAMP_POSTS);
    }
    /*
     * Under the mutex, which the call's runner needs first: a call that leads to the engine's
     * destruction thus cannot run while this thread still uses the engine.
     */
    lull_watch_wake_watcher(engine);
    pthread_mutex_unlock(&engine->mutex);
    return 0;
}

bool lull_posts_pending(void *arg)
{
    lull_engine *engine = arg;
    return (atomic_load_explicit(&engine->stamp, memory_order_relaxed) & LULL_STAMP_POSTS) != 0;
}

int lull_posts_poll(lull_source *source, void *arg)
{
    (void)source;
    lull_engine *engine = arg;
    /* Calls that these post in turn wait for the next pass, so that a pass always ends. */
    pthread_mutex_lock(&engine->mutex);
    struct lull_post *post = engine->posts;
    engine->posts = NULL;
    atomic_fetch_and(&engine->stamp, ~(uint64_t)LULL_STAMP_POSTS);
    pthread_mutex_unlock(&engine->mutex);
    int count = 0;
    while (post != NULL) {
        struct lull_post taken = *post;
        free(post);
        taken.call(taken.arg);
        post = taken.next;
        count += count < INT_MAX;
    }
    return count;
}
