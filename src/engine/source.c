/* Adding and removing sources, their poll modes, and their counters. */
#include "engine/source.h"

#include "engine/leader.h"
#include "engine/reclaim.h"
#include "sys/memory.h"
#include "sys/settings.h"
#include "wait/poll.h"

#include <stdio.h>
#include <sys/epoll.h>

#define MODE_FLAGS (LULL_SOURCE_SERIALIZED | LULL_SOURCE_EXCLUSIVE | LULL_SOURCE_UNSERIALIZED)
#define KNOWN_FLAGS                                                                                \
    (MODE_FLAGS | LULL_SOURCE_INFREQUENT | LULL_SOURCE_REMOTE | LULL_SOURCE_LOW_PRIORITY |         \
     LULL_SOURCE_NOTIFIED | LULL_SOURCE_ARM_LAST | LULL_SOURCE_EDGE | LULL_SOURCE_THREAD_SAFE)

/* Returns what is wrong with the options, as the end of an error message, or NULL if nothing is. */
static const char *validate(const lull_source_options *options)
{
    unsigned mode = options->flags & MODE_FLAGS;
    if (options->poll == NULL) {
        return "has no `poll`";
    }
    if ((options->flags & ~KNOWN_FLAGS) != 0) {
        return "has a flag that this version of lull does not know";
    }
    if ((mode & (mode - 1)) != 0) {
        return "has more than one poll mode";
    }
    if (mode == LULL_SOURCE_UNSERIALIZED && (options->flags & LULL_SOURCE_THREAD_SAFE) == 0) {
        return "cannot be unserialized, since it is not LULL_SOURCE_THREAD_SAFE";
    }
    if ((options->flags & (LULL_SOURCE_ARM_LAST | LULL_SOURCE_EDGE)) != 0 && options->arm == NULL) {
        return "has a flag that needs `arm`";
    }
    return NULL;
}

static void choose_mode(lull_source *source)
{
    unsigned mode = source->options.flags & MODE_FLAGS;
    if (mode == 0) {
        /* The three flags are in the same order as the values of LULL_POLL_MODE. */
        mode = LULL_SOURCE_SERIALIZED << lull_setting_value(LULL_SETTING_POLL_MODE);
    }
    source->exclusive = mode == LULL_SOURCE_EXCLUSIVE;
    source->unserialized =
        mode == LULL_SOURCE_UNSERIALIZED && lull_source_has(source, LULL_SOURCE_THREAD_SAFE);
}

static int init_source(lull_source *source, const lull_source_options *given)
{
    lull_source_options *options = &source->options;
    int result = lull_options_copy(options, sizeof *options, given, "lull_source_options");
    if (result == 0) {
        result = lull_setting_check(LULL_SETTING_POLL_MODE);
    }
    if (result < 0) {
        return result;
    }
    (void)snprintf(source->name, sizeof source->name, "%s",
                   options->name != NULL ? options->name : "unnamed");
    const char *problem = validate(options);
    if (problem != NULL) {
        return lull_set_error(-EINVAL, "source \"%s\" %s", source->name, problem);
    }
    choose_mode(source);
    if (lull_source_has_fd(source) && lull_leader_add_source(source) < 0) {
        int error = errno;
        return lull_set_error(-error, "source \"%s\" cannot be woken through descriptor %d: %s",
                              source->name, options->fd,
                              error == EEXIST ? "another source uses it" : strerror(error));
    }
    return 0;
}

static void apply_mode(lull_source *source)
{
    bool is_disabled = source->exclusive && atomic_load(&source->engine->has_thread);
    atomic_store(&source->disabled, is_disabled ? LULL_DISABLED_EXCLUSIVE : 0);
}

static void update_thread_must_lead(lull_engine *engine)
{
    atomic_store(&engine->thread_must_lead,
                 engine->exclusive_sources != 0 && atomic_load(&engine->has_thread));
}

void lull_sources_apply_modes(lull_engine *engine)
{
    lull_source *source = NULL;
    TAILQ_FOREACH(source, &engine->sources, link) {
        apply_mode(source);
    }
    update_thread_must_lead(engine);
}

/*
 * Counts a source that has been put on the list, if `change` is 1, or taken off it, if that is -1.
 * Every thread then copies the list again. The caller holds the mutex.
 */
static void record_change(const lull_source *source, int change)
{
    lull_engine *engine = source->engine;
    engine->source_count += (size_t)change;
    engine->exclusive_sources += source->exclusive ? (size_t)change : 0;
    if (lull_source_has(source, LULL_SOURCE_NOTIFIED)) {
        atomic_fetch_add(&engine->notified_sources, (unsigned)change);
    }
    update_thread_must_lead(engine);
    atomic_fetch_add(&engine->generation, LULL_GENERATION_INCREMENT);
}

static void trace_counters(const struct lull_trace_probe *probe, void *source)
{
    struct lull_trace_count counts[LULL_SOURCE_COUNTERS];
    for (lull_source_counter counter = 0; (int)counter < LULL_SOURCE_COUNTERS; counter++) {
        counts[counter] = (struct lull_trace_count){lull_source_counter_name(counter),
                                                    lull_source_counter_read(source, counter)};
    }
    lull_trace_counters(probe, counts, LULL_SOURCE_COUNTERS);
}

int lull_source_add(lull_engine *engine, const lull_source_options *options, lull_source **out)
{
    lull_source *source = lull_allocate_lines(sizeof *source);
    if (source == NULL) {
        return lull_fail_memory();
    }
    source->engine = engine;
    source->references = 1;
    int result = init_source(source, options);
    if (result < 0) {
        free(source);
        return result;
    }
    stpcpy(stpcpy(source->probe_name, "source "), source->name);
    source->probe = (struct lull_trace_probe){
        .part = source->probe_name, .read = trace_counters, .arg = source};
    lull_trace_probe_add(&source->probe);
    if (out != NULL) {
        *out = source;
    }
    pthread_mutex_lock(&engine->mutex);
    apply_mode(source);
    TAILQ_INSERT_TAIL(&engine->sources, source, link);
    record_change(source, 1);
    pthread_mutex_unlock(&engine->mutex);
    lull_engine_notify(engine);
    return 0;
}

/* Disables the source and takes it off the list. Returns false if it had already been removed. */
static bool unlink_source(lull_source *source)
{
    pthread_mutex_lock(&source->engine->mutex);
    unsigned disabled = atomic_fetch_or(&source->disabled, LULL_DISABLED_REMOVED);
    bool was_listed = (disabled & LULL_DISABLED_REMOVED) == 0;
    if (was_listed) {
        TAILQ_REMOVE(&source->engine->sources, source, link);
        record_change(source, -1);
    }
    pthread_mutex_unlock(&source->engine->mutex);
    return was_listed;
}

void lull_source_remove(lull_source *source)
{
    if (source == NULL || !unlink_source(source)) {
        return;
    }
    if (lull_source_has_fd(source)) {
        epoll_ctl(source->engine->sleep_epoll, EPOLL_CTL_DEL, source->options.fd, NULL);
    }
    /* Pairs with the light fences around the hazard pointer; see reclaim.h. */
    lull_fence_heavy();
    /*
     * The leader may be waiting for this source's lock. Or this may have been the last exclusive
     * source, so that the followers can no longer rely on the progress thread to lead.
     */
    lull_engine_notify(source->engine);
    lull_reclaim_source(source);
}

struct exclusion {
    lull_engine *engine;
    uint64_t generation; /* a context that has reached this one knows which sources are disabled */
};

static bool exclusion_holds(void *arg)
{
    const struct exclusion *exclusion = arg;
    bool holds = true;
    /* The mutex keeps the sources that the hazard pointers refer to from being freed. */
    pthread_mutex_lock(&exclusion->engine->mutex);
    for (const struct lull_context *context = lull_context_first(exclusion->engine);
         holds && context != NULL; context = context->next) {
        /* Pairs with lull_context_protect(), so that its polls precede the progress thread's. */
        const lull_source *source = atomic_load_explicit(&context->hazard, memory_order_acquire);
        holds =
            context->generation >= exclusion->generation || source == NULL || !source->exclusive;
    }
    pthread_mutex_unlock(&exclusion->engine->mutex);
    return holds;
}

/*
 * Checking the hazard pointers alone might never succeed. A pass points at a disabled source too
 * before it skips it, so among many pollers one may always be doing so. With a new generation, each
 * thread also proves, by copying the list once, that it has seen the sources disabled.
 */
void lull_sources_await_exclusion(lull_engine *engine)
{
    uint64_t old = atomic_fetch_add(&engine->generation, LULL_GENERATION_INCREMENT);
    struct exclusion exclusion = {engine,
                                  (old & ~LULL_GENERATION_FLAGS) + LULL_GENERATION_INCREMENT};
    /* Pairs with the light fence in lull_context_protect(), as in a removal. */
    lull_fence_heavy();
    lull_poll_forever(exclusion_holds, &exclusion);
}

bool lull_source_signals(const lull_source *source)
{
    return lull_source_has(source, LULL_SOURCE_NOTIFIED) ||
           (source->options.arm != NULL &&
            !atomic_load_explicit(&source->fd_stuck, memory_order_relaxed));
}

uint64_t lull_source_counter_read(lull_source *source, lull_source_counter counter)
{
    if ((unsigned)counter >= LULL_SOURCE_COUNTERS) {
        return 0;
    }
    lull_engine *engine = source->engine;
    pthread_mutex_lock(&engine->mutex);
    uint64_t sum = source->totals[counter];
    for (const struct lull_context *context = lull_context_first(engine); context != NULL;
         context = context->next) {
        for (struct lull_source_entry *entry = context->entries; entry != context->end; entry++) {
            if (entry->source == source) {
                sum += atomic_load_explicit(&entry->counters[counter], memory_order_relaxed);
            }
        }
    }
    pthread_mutex_unlock(&engine->mutex);
    return sum;
}

const char *lull_source_counter_name(lull_source_counter counter)
{
    static const char *const names[LULL_SOURCE_COUNTERS] = {"polls", "hits", "lost_locks"};
    return (unsigned)counter < LULL_SOURCE_COUNTERS ? names[counter] : NULL;
}
