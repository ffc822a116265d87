/* Adding and removing sources. engine/seat.h says why removal is safe. */
#include "engine/seat.h"
#include "engine/watch.h"
#include "sys/memory.h"
#include "sys/settings.h"
#include "wait/poll.h"

#include <stdio.h>
#include <sys/epoll.h>

#define MODE_FLAGS (LULL_SOURCE_SERIALIZED | LULL_SOURCE_EXCLUSIVE | LULL_SOURCE_UNSERIALIZED)
#define KNOWN_FLAGS                                                                                \
    (MODE_FLAGS | LULL_SOURCE_INFREQUENT | LULL_SOURCE_REMOTE | LULL_SOURCE_LOW_PRIORITY |         \
     LULL_SOURCE_NOTIFIED | LULL_SOURCE_ARM_LAST | LULL_SOURCE_EDGE | LULL_SOURCE_THREAD_SAFE)

static const char *find_mistake(const lull_source_options *options)
{
    unsigned mode = options->flags & MODE_FLAGS;
    if (options->poll == NULL) {
        return "has no `poll`";
    }
    if ((options->flags & ~KNOWN_FLAGS) != 0) {
        return "has a flag that this lull does not know";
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
        /* The flags are in the order of the setting's choices. */
        mode = LULL_SOURCE_SERIALIZED << lull_setting_value(LULL_SETTING_POLL_MODE);
    }
    source->exclusive = mode == LULL_SOURCE_EXCLUSIVE;
    source->unserialized =
        mode == LULL_SOURCE_UNSERIALIZED && lull_source_has(source, LULL_SOURCE_THREAD_SAFE);
}

static int set_up(lull_source *source, const lull_source_options *given)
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
    const char *mistake = find_mistake(options);
    if (mistake != NULL) {
        return lull_set_error(-EINVAL, "source \"%s\" %s", source->name, mistake);
    }
    choose_mode(source);
    if (lull_source_has_fd(source) && lull_watch_add_source(source) < 0) {
        int error = errno;
        return lull_set_error(-error, "source \"%s\" cannot be woken through descriptor %d: %s",
                              source->name, options->fd,
                              error == EEXIST ? "another source uses it" : strerror(error));
    }
    return 0;
}

void lull_sources_apply_modes(lull_engine *engine)
{
    bool has_thread = atomic_load(&engine->has_thread);
    bool any_exclusive = false;
    unsigned notified = 0;
    for (lull_source *source = engine->sources; source != NULL; source = source->next) {
        atomic_store(&source->bars, has_thread && source->exclusive ? LULL_BAR_EXCLUSIVE : 0);
        any_exclusive |= source->exclusive;
        notified += lull_source_has(source, LULL_SOURCE_NOTIFIED);
    }
    atomic_store(&engine->notified_sources, notified);
    atomic_store(&engine->thread_watches, has_thread && any_exclusive);
}

/* Under the mutex: the link that points to `source`, which is NULL for the list's end. */
static lull_source **find_link(lull_engine *engine, const lull_source *source)
{
    lull_source **link = &engine->sources;
    while (*link != source) {
        link = &(*link)->next;
    }
    return link;
}

static void read_counters(const struct lull_trace_probe *probe, void *source)
{
    struct lull_trace_count counts[LULL_SOURCE_COUNTERS];
    for (lull_source_counter counter = 0; (int)counter < LULL_SOURCE_COUNTERS; counter++) {
        counts[counter] = (struct lull_trace_count){lull_source_counter_name(counter),
                                                    lull_source_counter_read(source, counter)};
    }
    lull_trace_counters(probe, counts, LULL_SOURCE_COUNTERS);
}

static void add_probe(lull_source *source)
{
    stpcpy(stpcpy(source->part, "source "), source->name);
    source->probe =
        (struct lull_trace_probe){.part = source->part, .read = read_counters, .arg = source};
    lull_trace_probe_add(&source->probe);
}

int lull_source_add(lull_engine *engine, const lull_source_options *options, lull_source **out)
{
    lull_source *source = lull_allocate_lines(sizeof *source);
    if (source == NULL) {
        return lull_fail_memory();
    }
    source->engine = engine;
    source->references = 1;
    int result = set_up(source, options);
    if (result < 0) {
        free(source);
        return result;
    }
    add_probe(source);
    if (out != NULL) {
        *out = source;
    }
    pthread_mutex_lock(&engine->mutex);
    *find_link(engine, NULL) = source;
    lull_sources_apply_modes(engine);
    atomic_fetch_add(&engine->stamp, LULL_STAMP_STEP);
    pthread_mutex_unlock(&engine->mutex);
    lull_engine_notify(engine);
    return 0;
}

void lull_source_drop(lull_source *source)
{
    if (--source->references == 0) {
        free(source);
    }
}

static bool is_unused(void *arg)
{
    lull_source *source = arg;
    struct lull_seat_table *table = lull_seat_table(source->engine);
    for (size_t number = 0; number < table->count; number++) {
        struct lull_seat *seat = lull_seat_at(table, number);
        /* Pairs with lull_seat_use(), so that the thread's callbacks come before the release. */
        if (seat != NULL && atomic_load_explicit(&seat->using, memory_order_acquire) == source) {
            return false;
        }
    }
    return true;
}

static void release(lull_source *source)
{
    lull_engine *engine = source->engine;
    lull_trace_probe_remove(&source->probe);
    if (source->options.release != NULL) {
        source->options.release(source->options.arg);
    }
    pthread_mutex_lock(&engine->mutex);
    lull_source_drop(source);
    pthread_mutex_unlock(&engine->mutex);
}

static lull_source *take_unused_retiree(lull_engine *engine)
{
    pthread_mutex_lock(&engine->mutex);
    lull_source **link = &engine->retired;
    while (*link != NULL && !is_unused(*link)) {
        link = &(*link)->next;
    }
    lull_source *source = *link;
    if (source != NULL) {
        *link = source->next;
    }
    pthread_mutex_unlock(&engine->mutex);
    return source;
}

void lull_sources_reap(lull_engine *engine)
{
    bool released = false;
    for (lull_source *source = NULL; (source = take_unused_retiree(engine)) != NULL;) {
        release(source);
        released = true;
    }
    if (released) {
        /* A thread may be waiting for what `release` did. */
        lull_engine_notify(engine);
    }
}

/* Returns false if it had been removed already. */
static bool unlink_source(lull_source *source)
{
    lull_engine *engine = source->engine;
    pthread_mutex_lock(&engine->mutex);
    bool listed = (atomic_fetch_or(&source->bars, LULL_BAR_REMOVED) & LULL_BAR_REMOVED) == 0;
    if (listed) {
        *find_link(engine, source) = source->next;
        lull_sources_apply_modes(engine);
        atomic_fetch_add(&engine->stamp, LULL_STAMP_STEP);
    }
    pthread_mutex_unlock(&engine->mutex);
    return listed;
}

void lull_source_remove(lull_source *source)
{
    if (source == NULL || !unlink_source(source)) {
        return;
    }
    lull_engine *engine = source->engine;
    if (lull_source_has_fd(source)) {
        epoll_ctl(engine->sleep_epoll, EPOLL_CTL_DEL, source->options.fd, NULL);
    }
    lull_fence_heavy();
    /* The watcher may have been waiting for this source's lock, or for the progress thread. */
    lull_engine_notify(engine);
    if (!lull_in_callback()) {
        lull_poll_forever(is_unused, source);
        release(source);
        return;
    }
    /* Not before the fence, or another thread's reaping could miss a user. */
    pthread_mutex_lock(&engine->mutex);
    source->next = engine->retired;
    engine->retired = source;
    pthread_mutex_unlock(&engine->mutex);
    lull_sources_reap(engine);
}

struct exclusion {
    lull_engine *engine;
    uint64_t stamp; /* a seat that has this one, or a later, has seen the bars */
};

/* Under the mutex, which keeps the sources that the seat lists from being freed. */
static bool may_be_in_exclusive_source(const struct lull_seat *seat)
{
    /* Pairs with lull_seat_use(), so that the seat's polls come before the progress thread's. */
    const lull_source *using = atomic_load_explicit(&seat->using, memory_order_acquire);
    return using != NULL && using->exclusive;
}

static bool exclusion_holds(void *arg)
{
    const struct exclusion *exclusion = arg;
    bool holds = true;
    pthread_mutex_lock(&exclusion->engine->mutex);
    struct lull_seat_table *table = lull_seat_table(exclusion->engine);
    for (size_t number = 0; holds && number < table->count; number++) {
        const struct lull_seat *seat = lull_seat_at(table, number);
        holds =
            seat == NULL || seat->stamp >= exclusion->stamp || !may_be_in_exclusive_source(seat);
    }
    pthread_mutex_unlock(&exclusion->engine->mutex);
    return holds;
}

/*
 * A pass points at a barred source too, so among many pollers the hazard pointers might never all
 * be elsewhere at once. A new stamp lets each of them say, once, that it has seen the bars.
 */
void lull_sources_await_exclusion(lull_engine *engine)
{
    uint64_t stamp = atomic_fetch_add(&engine->stamp, LULL_STAMP_STEP) + LULL_STAMP_STEP;
    struct exclusion exclusion = {engine, stamp / LULL_STAMP_STEP * LULL_STAMP_STEP};
    lull_fence_heavy();
    lull_poll_forever(exclusion_holds, &exclusion);
}

bool lull_source_signals(const lull_source *source)
{
    return lull_source_has(source, LULL_SOURCE_NOTIFIED) ||
           (source->options.arm != NULL &&
            !atomic_load_explicit(&source->distrusted, memory_order_relaxed));
}

uint64_t lull_source_counter_read(lull_source *source, lull_source_counter counter)
{
    if ((unsigned)counter >= LULL_SOURCE_COUNTERS) {
        return 0;
    }
    lull_engine *engine = source->engine;
    pthread_mutex_lock(&engine->mutex);
    uint64_t sum = source->totals[counter];
    struct lull_seat_table *table = lull_seat_table(engine);
    for (size_t number = 0; number < table->count; number++) {
        struct lull_seat *seat = lull_seat_at(table, number);
        if (seat == NULL) {
            continue;
        }
        for (struct lull_entry *entry = seat->entries; entry != seat->end; entry++) {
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
