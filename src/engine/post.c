/* Posted calls: a queue of functions that any thread can add to, and that the next pass runs. */
#include "engine/post.h"

#include "engine/context.h"
#include "engine/deferral.h"
#include "engine/leader.h"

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
        atomic_fetch_or(&engine->generation, LULL_GENERATION_POSTS);
    }
    /*
     * The leader is woken under the mutex, which a thread must take before it can run the call. So
     * a call that leads to the engine's destruction cannot run while this thread still uses it.
     */
    lull_leader_wake(engine);
    pthread_mutex_unlock(&engine->mutex);
    return 0;
}

bool lull_posts_pending(void *arg)
{
    lull_engine *engine = arg;
    return (atomic_load_explicit(&engine->generation, memory_order_relaxed) &
            LULL_GENERATION_POSTS) != 0;
}

int lull_posts_poll(lull_source *source, void *arg)
{
    (void)source;
    lull_engine *engine = arg;
    /* Calls that these calls post are left for the next pass, so that a pass always ends. */
    pthread_mutex_lock(&engine->mutex);
    struct lull_post *post = engine->posts;
    engine->posts = NULL;
    atomic_fetch_and(&engine->generation, ~LULL_GENERATION_POSTS);
    pthread_mutex_unlock(&engine->mutex);
    int count = 0;
    while (post != NULL) {
        struct lull_post taken = *post;
        free(post);
        taken.call(taken.arg);
        lull_deferral_record_event(lull_current_context, (uintptr_t)taken.call);
        post = taken.next;
        count += count < INT_MAX;
    }
    return count;
}
