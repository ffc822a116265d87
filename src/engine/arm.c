#include "engine/arm.h"

#include "clock/clock.h"
#include "engine/pass.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    /* `arm` often refuses once or twice while a queue settles; only then is it worth a nap. */
    FREE_REFUSALS = 3,
    /* A descriptor that signals this often in a row with no event is checked for being stuck. */
    MOST_FALSE_ALARMS = 32,
    EVENTS_PER_WAKE = 32
};

struct round {
    struct lull_seat *seat;
    uint64_t now;
    uint64_t until;
    bool naps;           /* some source will not signal */
    uint64_t idle_since; /* what the nap is a fraction of the time since */
};

static void wake_by(struct round *round, uint64_t time)
{
    round->until = lull_min(round->until, time);
}

static void nap_since(struct round *round, uint64_t time)
{
    round->naps = true;
    round->idle_since = lull_max(round->idle_since, time);
}

/* After an event, what was held against the source says nothing of the next one. */
static void forgive_if_hit(lull_source *source)
{
    if (atomic_exchange_explicit(&source->hit, false, memory_order_relaxed)) {
        source->false_alarms = 0;
        source->refusals = 0;
    }
}

/*
 * Whether the descriptor is still readable just after an arming. Signals with no event prove
 * nothing by themselves: the target of remote writes has work to do for each, and completes none.
 */
static bool is_stuck(lull_source *source)
{
    if (!lull_source_has_fd(source) || source->fd_enabled ||
        (!atomic_load_explicit(&source->distrusted, memory_order_relaxed) &&
         ++source->false_alarms < MOST_FALSE_ALARMS)) {
        return false;
    }
    struct pollfd watched = {.fd = source->options.fd, .events = POLLIN};
    /* One that has been closed is left for enable_fd() to report. */
    if (poll(&watched, 1, 0) <= 0 || (watched.revents & POLLNVAL) != 0) {
        source->false_alarms = 0;
        atomic_store_explicit(&source->distrusted, false, memory_order_relaxed);
        return false;
    }
    if (source->refusals >= FREE_REFUSALS) {
        atomic_store_explicit(&source->distrusted, true, memory_order_relaxed);
    }
    return true;
}

/* Returns false if another thread has the lock; that thread then wakes the watcher. */
static bool take_or_be_woken(lull_source *source)
{
    if (source->unserialized || lull_source_take(source)) {
        return true;
    }
    atomic_store_explicit(&source->watch, LULL_WANTED, memory_order_relaxed);
    lull_fence_heavy();
    return lull_source_take(source);
}

static void note_refusal(struct round *round, lull_source *source)
{
    if (source->refusals == 0) {
        source->refused_at = round->now;
    }
    if (source->refusals < FREE_REFUSALS) {
        source->refusals++;
        wake_by(round, round->now);
    } else {
        nap_since(round, source->refused_at);
    }
}

static void enable_fd(struct round *round, lull_source *source)
{
    if (!lull_source_has_fd(source) || source->fd_enabled) {
        return;
    }
    /* Once it is removed, its descriptor may belong to another source. */
    pthread_mutex_lock(&source->engine->mutex);
    source->fd_enabled = (atomic_load(&source->bars) & LULL_BAR_REMOVED) != 0 ||
                         lull_watch_enable_source(source) == 0;
    int error = errno;
    pthread_mutex_unlock(&source->engine->mutex);
    if (!source->fd_enabled) {
        lull_seat_note_failure(round->seat,
                               lull_set_error(-error, "descriptor %d of source \"%s\" is gone: %s",
                                              source->options.fd, source->name, strerror(error)));
    }
}

/* Under the source's lock. Returns whether the source needs a look afterwards. */
static bool arm_locked(struct round *round, lull_source *source)
{
    atomic_store_explicit(&source->rearms, 0, memory_order_relaxed);
    atomic_store(&source->watch, LULL_ARMED);
    if (source->options.arm == NULL) {
        return true;
    }
    forgive_if_hit(source);
    unsigned sentences = lull_error_count;
    int armed = source->options.arm(source->options.arg);
    if (armed >= 0 && is_stuck(source)) {
        armed = -EAGAIN;
    }
    if (armed >= 0) {
        source->refusals = 0;
        enable_fd(round, source);
        return !lull_source_has(source, LULL_SOURCE_ARM_LAST);
    }
    atomic_store_explicit(&source->watch, LULL_UNWATCHED, memory_order_relaxed);
    if (armed == -EAGAIN) {
        note_refusal(round, source);
    } else {
        lull_pass_note_failure(round->seat, "arm", armed, sentences);
    }
    return armed == -EAGAIN;
}

static void arm_source(struct round *round, struct lull_entry *entry)
{
    lull_source *source = entry->source;
    if (round->seat->left_watch || !lull_seat_use(round->seat, source)) {
        return;
    }
    bool look = true;
    if (source->options.arm == NULL && !lull_source_has(source, LULL_SOURCE_NOTIFIED)) {
        round->naps = true;
    } else if ((source->options.arm != NULL || lull_source_may_have_work(source)) &&
               take_or_be_woken(source)) {
        look = arm_locked(round, source);
        lull_source_give(source, !source->unserialized);
    } else {
        look = false;
    }
    /* If this loses the lock, the winner polls after the arming, or posts and wakes the watcher. */
    if (look) {
        round->seat->looks_as_watcher = true;
        lull_pass_visit_rarely(round->seat, entry);
        round->seat->looks_as_watcher = false;
    }
}

static void arm_timers(struct round *round)
{
    lull_engine *engine = round->seat->engine;
    if (atomic_load(&engine->next_timer) <= round->now) {
        arm_source(round, &round->seat->builtins[LULL_TIMERS]);
        if (atomic_load(&engine->builtins[LULL_TIMERS].watch) == LULL_WANTED) {
            return;
        }
    }
    wake_by(round, atomic_load(&engine->next_timer));
}

/* The followers depend on the watcher's naps, so the newest of all the waits sets their length. */
static void plan_nap(struct round *round)
{
    lull_engine *engine = round->seat->engine;
    /* Seq_cst, as lull_watch_follow() is: this sees the new wait, or its thread wakes this one. */
    if (atomic_load(&engine->watcher_naps) != round->naps) {
        atomic_store(&engine->watcher_naps, round->naps);
    }
    if (round->naps) {
        uint64_t since = lull_max(round->idle_since, atomic_load(&engine->newest_wait));
        wake_by(round,
                round->now + lull_policy_timed_sleep(round->now - lull_min(since, round->now)));
    }
}

int lull_arm_sources(struct lull_seat *seat, uint64_t now, uint64_t idle_since, uint64_t *until)
{
    struct round round = {.seat = seat, .now = now, .until = *until, .idle_since = idle_since};
    lull_seat_open(seat);
    lull_pass_attend(seat);
    for (struct lull_entry *entry = seat->entries; entry != seat->end; entry++) {
        arm_source(&round, entry);
    }
    arm_source(&round, &seat->builtins[LULL_POSTS]);
    if (atomic_load(&seat->engine->descriptor_count) != 0) {
        arm_source(&round, &seat->builtins[LULL_DESCRIPTORS]);
    }
    arm_timers(&round);
    if (seat->left_watch) {
        wake_by(&round, now);
    } else {
        plan_nap(&round);
    }
    *until = round.until;
    return lull_pass_end(seat);
}

static void note_signal(lull_source *source, int fd)
{
    if (lull_source_has_fd(source) && source->options.fd == fd) {
        source->fd_enabled = lull_source_has(source, LULL_SOURCE_EDGE);
    }
}

void lull_arm_collect(struct lull_seat *seat, bool wait)
{
    lull_engine *engine = seat->engine;
    struct epoll_event events[EVENTS_PER_WAKE];
    int count = epoll_wait(engine->sleep_epoll, events, EVENTS_PER_WAKE, wait ? -1 : 0);
    for (int index = 0; index < count; index++) {
        note_signal(&engine->builtins[LULL_DESCRIPTORS], events[index].data.fd);
        for (struct lull_entry *entry = seat->entries; entry != seat->end; entry++) {
            note_signal(entry->source, events[index].data.fd);
        }
    }
}

static void finish_source(lull_source *source)
{
    if (atomic_load_explicit(&source->watch, memory_order_relaxed) != LULL_UNWATCHED) {
        atomic_store_explicit(&source->watch, LULL_UNWATCHED, memory_order_relaxed);
    }
}

static void finish(struct lull_seat *seat)
{
    for (struct lull_entry *entry = seat->entries; entry != seat->end; entry++) {
        finish_source(entry->source);
    }
    for (int builtin = 0; builtin < LULL_BUILTINS; builtin++) {
        finish_source(seat->builtins[builtin].source);
    }
    atomic_fetch_add(&seat->engine->watches_ended, 1);
    lull_watch_give_up(seat->engine);
}

void lull_arm_leave_early(struct lull_seat *seat)
{
    seat->looks_as_watcher = false;
    seat->left_watch = true;
    finish(seat);
}

void lull_arm_finish(struct lull_seat *seat)
{
    if (!seat->left_watch) {
        finish(seat);
    }
    seat->left_watch = false;
}
