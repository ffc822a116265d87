/* Creating and destroying engines. */
#include "clock/clock.h"
#include "clock/rate.h"
#include "engine/watch.h"
#include "init/init.h"
#include "sys/memory.h"

#include <stdio.h>
#include <sys/epoll.h>

/* A check takes about 200 ns, so this costs a busy thread 1%. */
#define DEFAULT_DESCRIPTOR_INTERVAL_NS (20 * LULL_US)

/* Calls this far apart lose under 3% by checking everything each time. */
#define SPARSE_CALL_NS (10 * LULL_US)

/* An epoll set is readable for as long as any of its descriptors is, so it is always armed. */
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
        source->options = options[builtin];
        source->options.arg = engine;
        (void)snprintf(source->name, sizeof source->name, "%s", options[builtin].name);
    }
}

static int open_descriptors(lull_engine *engine)
{
    int result = lull_watch_open(engine);
    if (result < 0) {
        return result;
    }
    engine->descriptor_epoll = epoll_create1(EPOLL_CLOEXEC);
    init_builtins(engine);
    if (engine->descriptor_epoll < 0 ||
        lull_watch_add_source(&engine->builtins[LULL_DESCRIPTORS]) < 0) {
        return lull_fail_errno("create an epoll descriptor");
    }
    return 0;
}

static void free_engine(lull_engine *engine)
{
    lull_seats_free(engine);
    lull_watch_close(engine);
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
    /* Differs from a new seat's, which thus makes its copy of the list. */
    atomic_init(&engine->stamp, LULL_STAMP_STEP);
    atomic_init(&engine->next_timer, LULL_FOREVER);
    engine->descriptor_interval_ns = chosen.descriptor_interval_ns != 0
                                         ? chosen.descriptor_interval_ns
                                         : DEFAULT_DESCRIPTOR_INTERVAL_NS;
    engine->sparse_ticks = lull_max(lull_ns_to_ticks(SPARSE_CALL_NS), 1);
    engine->ticks_are_ns = !lull_clock_uses_counter();
    engine->sleep_epoll = -1;
    engine->bell = -1;
    engine->alarm = -1;
    engine->descriptor_epoll = -1;
    result = lull_seats_init(engine);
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

/* Returns whether there was anything, since its callbacks may have added more. */
static bool empty(lull_engine *engine)
{
    bool any = lull_posts_poll(NULL, engine) > 0;
    any = any || lull_timers_remove_all(engine) || lull_descriptors_remove_all(engine);
    if (!any && engine->sources != NULL) {
        lull_source_remove(engine->sources);
        return true;
    }
    return any;
}

void lull_engine_destroy(lull_engine *engine)
{
    if (engine == NULL) {
        return;
    }
    lull_progress_thread_end(engine);
    /* What runs from here on is a callback like any other. */
    struct lull_seat seat = {.engine = engine, .outer = lull_seat_innermost()};
    lull_seat_open(&seat);
    while (empty(engine)) {
    }
    lull_seat_resume_outer(&seat);
    free_engine(engine);
}
