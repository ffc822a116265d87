/* Creating and destroying engines. */
#include "clock/clock.h"
#include "clock/rate.h"
#include "engine/context.h"
#include "engine/descriptor.h"
#include "engine/leader.h"
#include "engine/post.h"
#include "engine/progress_thread.h"
#include "engine/timer.h"
#include "init/init.h"
#include "sys/memory.h"

#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

/* Checking the descriptors takes about 200 ns, so this interval costs a busy thread 1%. */
#define DEFAULT_DESCRIPTOR_INTERVAL_NS (20 * LULL_US)

/* A thread whose calls are this far apart loses under 3% by checking everything on each call. */
#define SPARSE_GAP_NS (10 * LULL_US)

/* An epoll set is readable for as long as any of its descriptors is, so it needs no arming. */
static int arm_descriptors(void *arg)
{
    (void)arg;
    return 0;
}

static void init_builtins(lull_engine *engine)
{
    const lull_source_options options[LULL_BUILTINS] = {
        [LULL_TIMERS] = {.name = "timers", .poll = lull_timers_poll, .flags = LULL_SOURCE_NOTIFIED},
        [LULL_DESCRIPTORS] = {.name = "descriptors",
                              .poll = lull_descriptors_poll,
                              .arm = arm_descriptors,
                              .fd = engine->descriptor_epoll,
                              .flags = LULL_SOURCE_ARM_LAST},
        [LULL_POSTS] = {.name = "posted calls",
                        .poll = lull_posts_poll,
                        .pending = lull_posts_pending,
                        .flags = LULL_SOURCE_NOTIFIED},
    };
    for (int builtin = 0; builtin < LULL_BUILTINS; builtin++) {
        lull_source *source = &engine->builtins[builtin];
        source->engine = engine;
        source->is_builtin = true;
        source->options = options[builtin];
        source->options.arg = engine;
        (void)snprintf(source->name, sizeof source->name, "%s", options[builtin].name);
    }
}

static int open_descriptors(lull_engine *engine)
{
    int result = lull_leader_init(engine);
    if (result < 0) {
        return result;
    }
    engine->descriptor_epoll = epoll_create1(EPOLL_CLOEXEC);
    init_builtins(engine);
    if (engine->descriptor_epoll < 0 ||
        lull_leader_add_source(&engine->builtins[LULL_DESCRIPTORS]) < 0) {
        return lull_fail_errno("create an epoll descriptor");
    }
    return 0;
}

static void free_engine(lull_engine *engine)
{
    lull_contexts_free(engine);
    const int fds[] = {engine->sleep_epoll, engine->doorbell, engine->timer_fd,
                       engine->descriptor_epoll};
    for (size_t index = 0; index < sizeof fds / sizeof *fds; index++) {
        if (fds[index] >= 0) {
            close(fds[index]);
        }
    }
    pthread_mutex_destroy(&engine->mutex);
    free(engine->timers.nodes);
    free(engine->descriptors);
    free(engine);
}

int lull_engine_create(const lull_engine_options *options, lull_engine **out)
{
    lull_engine_options chosen;
    int result = lull_options_copy(&chosen, sizeof chosen, options, "lull_engine_options");
    if (result == 0) {
        result = out != NULL ? lull_init() : lull_fail(-EINVAL, "`out` is NULL");
    }
    if (result < 0) {
        return result;
    }
    lull_engine *engine = lull_allocate_lines(sizeof *engine);
    if (engine == NULL) {
        return lull_fail_memory();
    }
    lull_membarrier_register();
    pthread_mutex_init(&engine->mutex, NULL);
    TAILQ_INIT(&engine->sources);
    TAILQ_INIT(&engine->retired);
    /* A new context's generation is 0, so its first pass copies the list of sources. */
    atomic_init(&engine->generation, LULL_GENERATION_INCREMENT);
    atomic_init(&engine->next_timer, LULL_FOREVER);
    engine->descriptor_interval_ns = chosen.descriptor_interval_ns != 0
                                         ? chosen.descriptor_interval_ns
                                         : DEFAULT_DESCRIPTOR_INTERVAL_NS;
    engine->sparse_gap_ticks = lull_max(lull_ns_to_ticks(SPARSE_GAP_NS), 1);
    engine->sleep_epoll = -1;
    engine->doorbell = -1;
    engine->timer_fd = -1;
    engine->descriptor_epoll = -1;
    result = lull_contexts_init(engine);
    if (result == 0) {
        result = open_descriptors(engine);
    }
    if (result < 0) {
        free_engine(engine);
        return result;
    }
    *out = engine;
    return 0;
}

/*
 * Runs the posted calls, or else removes the timers, the descriptors or one source. Returns whether
 * it did anything, in which case the callbacks that ran may have added more.
 */
static bool drain_some(lull_engine *engine)
{
    bool any = lull_posts_poll(NULL, engine) > 0;
    any = any || lull_timers_remove_all(engine) || lull_descriptors_remove_all(engine);
    if (!any && !TAILQ_EMPTY(&engine->sources)) {
        lull_source_remove(TAILQ_FIRST(&engine->sources));
        return true;
    }
    return any;
}

void lull_engine_destroy(lull_engine *engine)
{
    if (engine == NULL) {
        return;
    }
    lull_context_abandon(engine);
    lull_progress_thread_join(engine);
    /* A context of its own makes what runs from here on a callback like any other. */
    struct lull_context *context = &engine->final_context;
    context->engine = engine;
    context->outer = lull_context_current();
    lull_context_enter(context);
    while (drain_some(engine)) {
    }
    lull_context_resume_outer(context);
    free_engine(engine);
}
