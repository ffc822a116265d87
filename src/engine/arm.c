#include "engine/arm.h"

#include "clock/clock.h"
#include "engine/pass.h"

#include <string.h>
#include <sys/epoll.h>

enum {
    /* `arm` often refuses once or twice while a queue settles; only then is it worth a nap. */
    FREE_REFUSALS = 3,
    /* A descriptor that signals this often in a row with no event and no real sleep is stuck. */
    MOST_FALSE_ALARMS = 32,
    RETRIAL_ALARMS = 4,
    EVENTS_PER_WAKE = 32
};

#define REAL_SLEEP_NS (200 * LULL_US)

/* A stuck descriptor is ignored for a spell, and for a longer one each time it still is. */
#define FIRST_DISTRUST_NS LULL_MS
#define MOST_DISTRUST_NS LULL_SECOND

struct round {
    struct lull_seat *seat;
    uint64_t now;
    uint64_t nap_end;
    uint64_t until;
};

static void wake_by(struct round *round, uint64_t time)
{
    round->until = lull_min(round->until, time);
}

static void judge_last_signal(lull_source *source, uint64_t now)
{
    bool hit = atomic_exchange_explicit(&source->hit, false, memory_order_relaxed);
    source->false_alarms = hit ? 0 : source->false_alarms + 1;
    if (source->false_alarms >= MOST_FALSE_ALARMS) {
        uint64_t spell = 4 * atomic_load_explicit(&source->distrust_ns, memory_order_relaxed);
        spell = lull_min(lull_max(spell, FIRST_DISTRUST_NS), MOST_DISTRUST_NS);
        atomic_store_explicit(&source->distrust_ns, spell, memory_order_relaxed);
        source->distrusted_until = now + spell;
        source->false_alarms = MOST_FALSE_ALARMS - RETRIAL_ALARMS;
    }
}

static bool can_signal(const lull_source *source, uint64_t now)
{
    return lull_source_has(source, LULL_SOURCE_NOTIFIED) ||
           (source->options.arm != NULL && now >= source->distrusted_until);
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
        wake_by(round, round->now + lull_policy_nap(round->now - source->refused_at));
    }
}

static void enable_fd(struct round *round, lull_source *source)
{
    if (!lull_source_has_fd(source) || source->fd_enabled) {
        return;
    }
    judge_last_signal(source, round->now);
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
    unsigned sentences = lull_sentences_set;
    int armed = source->options.arm(source->options.arg);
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
    if (!lull_seat_use(round->seat, source)) {
        return;
    }
    bool look = true;
    if (!can_signal(source, round->now)) {
        wake_by(round, round->nap_end);
    } else if ((source->options.arm != NULL || lull_source_may_have_work(source)) &&
               take_or_be_woken(source)) {
        look = arm_locked(round, source);
        lull_source_give(source, !source->unserialized);
    } else {
        look = false;
    }
    /* If this loses the lock, the winner polls after the arming, or posts and wakes the watcher. */
    if (look) {
        lull_pass_visit_rarely(round->seat, entry);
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

int lull_arm_sources(struct lull_seat *seat, uint64_t now, uint64_t nap_end, uint64_t *until)
{
    struct round round = {.seat = seat, .now = now, .nap_end = nap_end, .until = *until};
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

static void finish_source(lull_source *source, uint64_t slept_ns)
{
    if (atomic_load_explicit(&source->watch, memory_order_relaxed) == LULL_UNWATCHED) {
        return;
    }
    bool armed = atomic_exchange(&source->watch, LULL_UNWATCHED) == LULL_ARMED;
    if (armed && slept_ns >= REAL_SLEEP_NS && source->fd_enabled) {
        atomic_store_explicit(&source->distrust_ns, 0, memory_order_relaxed);
    }
    if (armed && slept_ns >= REAL_SLEEP_NS) {
        source->false_alarms = 0;
    }
}

void lull_arm_finish(struct lull_seat *seat, uint64_t slept_ns)
{
    for (struct lull_entry *entry = seat->entries; entry != seat->end; entry++) {
        finish_source(entry->source, slept_ns);
    }
    for (int builtin = 0; builtin < LULL_BUILTINS; builtin++) {
        finish_source(seat->builtins[builtin].source, slept_ns);
    }
    atomic_fetch_add(&seat->engine->watches_ended, 1);
    lull_watch_give_up(seat->engine);
}
