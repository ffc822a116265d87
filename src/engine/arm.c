/*
 * Arming the sources for the leader's sleep. A source that cannot wake the leader, because it has
 * no `arm`, keeps refusing to be armed or has a descriptor that stays readable, is polled between
 * timed sleeps instead.
 */
#include "engine/arm.h"

#include "clock/clock.h"
#include "engine/pass.h"

#include <poll.h>
#include <string.h>
#include <sys/epoll.h>

enum {
    /*
     * `arm` often returns -EAGAIN once or twice while a queue drains. So many refusals in a row are
     * retried at once, and only later ones lead to a timed sleep.
     */
    IMMEDIATE_RETRIES = 3,
    /* A descriptor that signals this many times in a row with no event is tested for being stuck.
     */
    MAX_SPURIOUS_SIGNALS = 32,
    EVENTS_PER_WAKE = 32
};

/* The state of one call of lull_arm_sources(). */
struct arming {
    struct lull_context *context;
    uint64_t now;
    uint64_t until;      /* when the sleep must end */
    bool must_poll;      /* some source will not signal, so the sleep has to be a timed one */
    uint64_t idle_since; /* a timed sleep lasts a fraction of the time that has passed since this */
};

static void wake_by(struct arming *arming, uint64_t time)
{
    arming->until = lull_min(arming->until, time);
}

/*
 * Whether the source's descriptor is still readable just after a successful `arm`. It is tested
 * only after many signals with no event. Those alone do not prove it stuck: the target of remote
 * writes has work to do for each signal, although none of it completes as an event.
 */
static bool is_stuck(lull_source *source)
{
    if (!lull_source_has_fd(source) || source->fd_enabled ||
        (!atomic_load_explicit(&source->fd_stuck, memory_order_relaxed) &&
         ++source->spurious_signals < MAX_SPURIOUS_SIGNALS)) {
        return false;
    }
    struct pollfd watched = {.fd = source->options.fd, .events = POLLIN};
    /* A descriptor that has been closed is left for enable_fd() to report. */
    if (poll(&watched, 1, 0) <= 0 || (watched.revents & POLLNVAL) != 0) {
        source->spurious_signals = 0;
        atomic_store_explicit(&source->fd_stuck, false, memory_order_relaxed);
        return false;
    }
    if (source->refusals >= IMMEDIATE_RETRIES) {
        atomic_store_explicit(&source->fd_stuck, true, memory_order_relaxed);
    }
    return true;
}

/* Returns false if another thread holds the lock. That thread wakes the leader when it unlocks. */
static bool lock_or_request_wake(lull_source *source)
{
    if (source->unserialized || lull_source_lock_try(source)) {
        return true;
    }
    atomic_store_explicit(&source->arm_state, LULL_LOCK_WANTED, memory_order_relaxed);
    /* Pairs with lull_source_lock_drop(), so that an unlock cannot go unnoticed by both threads. */
    lull_fence_heavy();
    return lull_source_lock_try(source);
}

static void record_refusal(struct arming *arming, lull_source *source)
{
    if (source->refusals == 0) {
        source->first_refusal = arming->now;
    }
    if (source->refusals < IMMEDIATE_RETRIES) {
        source->refusals++;
        wake_by(arming, arming->now);
    } else {
        arming->must_poll = true;
        arming->idle_since = lull_max(arming->idle_since, source->first_refusal);
    }
}

/* Enables the source's one-shot descriptor in the epoll set, unless it is enabled already. */
static void enable_fd(struct lull_context *context, lull_source *source)
{
    if (!lull_source_has_fd(source) || source->fd_enabled) {
        return;
    }
    /* The mutex holds off a removal, after which the same descriptor may be another source's. */
    pthread_mutex_lock(&source->engine->mutex);
    source->fd_enabled = (atomic_load(&source->disabled) & LULL_DISABLED_REMOVED) != 0 ||
                         lull_leader_enable_source(source) == 0;
    int error = errno;
    pthread_mutex_unlock(&source->engine->mutex);
    if (!source->fd_enabled) {
        lull_saved_error_record(context,
                                lull_set_error(-error, "descriptor %d of source \"%s\" is gone: %s",
                                               source->options.fd, source->name, strerror(error)));
    }
}

/* Arms a source whose lock the caller holds. Returns whether it must be polled afterwards. */
static bool arm_locked(struct arming *arming, lull_source *source)
{
    atomic_store_explicit(&source->rearms, 0, memory_order_relaxed);
    atomic_store(&source->arm_state, LULL_ARMED);
    if (source->options.arm == NULL) {
        return true;
    }
    /* An event shows that the source works, so its earlier failures to arm no longer count. */
    if (atomic_exchange_explicit(&source->had_event, false, memory_order_relaxed)) {
        source->spurious_signals = 0;
        source->refusals = 0;
    }
    unsigned error_count = lull_error_count;
    int armed = source->options.arm(source->options.arg);
    if (armed >= 0 && is_stuck(source)) {
        armed = -EAGAIN;
    }
    if (armed >= 0) {
        source->refusals = 0;
        enable_fd(arming->context, source);
        return !lull_source_has(source, LULL_SOURCE_ARM_LAST);
    }
    atomic_store_explicit(&source->arm_state, LULL_UNARMED, memory_order_relaxed);
    if (armed == -EAGAIN) {
        record_refusal(arming, source);
    } else {
        lull_saved_error_record_callback(arming->context, "arm", armed, error_count);
    }
    return armed == -EAGAIN;
}

static void arm_source(struct arming *arming, struct lull_source_entry *entry)
{
    struct lull_context *context = arming->context;
    lull_source *source = entry->source;
    if (context->resigned_early || !lull_context_protect(context, source)) {
        return;
    }
    bool needs_poll = false;
    if (source->options.arm == NULL && !lull_source_has(source, LULL_SOURCE_NOTIFIED)) {
        arming->must_poll = true;
        needs_poll = true;
    } else if ((source->options.arm != NULL || lull_source_may_have_work(source)) &&
               lock_or_request_wake(source)) {
        needs_poll = arm_locked(arming, source);
        lull_source_lock_drop(source, !source->unserialized);
    }
    /*
     * This poll may lose the lock to another thread. That is safe, because the winner either polls,
     * which is then also after the arming, or posts work and wakes the leader when it unlocks.
     */
    if (needs_poll) {
        context->is_final_poll = true;
        lull_pass_visit(context, entry);
        context->is_final_poll = false;
    }
}

/* Runs the timers that are due, and ends the sleep in time for the next one. */
static void arm_timers(struct arming *arming)
{
    lull_engine *engine = arming->context->engine;
    if (atomic_load(&engine->next_timer) <= arming->now) {
        arm_source(arming, &arming->context->builtins[LULL_TIMERS]);
        /* Another thread is running the timers, and will wake the leader when it has finished. */
        if (atomic_load(&engine->builtins[LULL_TIMERS].arm_state) == LULL_LOCK_WANTED) {
            return;
        }
    }
    wake_by(arming, atomic_load(&engine->next_timer));
}

/*
 * Limits the sleep if some source has to be polled. The followers depend on the leader's polls
 * too, so the wait that began last, whichever thread it belongs to, decides the length.
 */
static void limit_timed_sleep(struct arming *arming)
{
    lull_engine *engine = arming->context->engine;
    /*
     * These accesses are seq_cst, like those in lull_leader_follow(). So either the leader sees a
     * new follower's start, or that follower sees `leader_polls` and wakes the leader.
     */
    if (atomic_load(&engine->leader_polls) != arming->must_poll) {
        atomic_store(&engine->leader_polls, arming->must_poll);
    }
    if (arming->must_poll) {
        uint64_t since = lull_max(arming->idle_since, atomic_load(&engine->newest_wait));
        uint64_t idle_ns = arming->now - lull_min(since, arming->now);
        wake_by(arming, arming->now + lull_policy_timed_sleep(idle_ns));
    }
}

int lull_arm_sources(struct lull_context *context, uint64_t now, uint64_t idle_since,
                     uint64_t *until)
{
    struct arming arming = {
        .context = context, .now = now, .until = *until, .idle_since = idle_since};
    lull_context_enter(context);
    lull_pass_synchronize(context);
    for (struct lull_source_entry *entry = context->entries; entry != context->end; entry++) {
        arm_source(&arming, entry);
    }
    arm_source(&arming, &context->builtins[LULL_POSTS]);
    if (atomic_load(&context->engine->descriptor_count) != 0) {
        arm_source(&arming, &context->builtins[LULL_DESCRIPTORS]);
    }
    arm_timers(&arming);
    if (context->resigned_early) {
        wake_by(&arming, now);
    } else {
        limit_timed_sleep(&arming);
    }
    *until = arming.until;
    return lull_pass_end(context);
}

void lull_engine_set_outside_writers(lull_engine *engine,
                                     const struct lull_outside_writers *writers)
{
    engine->outside_writers = *writers;
}

uint64_t lull_arm_outside_writers(const lull_engine *engine, uint64_t now, uint64_t idle_since,
                                  uint64_t until)
{
    const struct lull_outside_writers *writers = &engine->outside_writers;
    return writers->prepare == NULL || writers->prepare(writers->arg)
               ? until
               : lull_min(until, now + lull_policy_timed_sleep(now - idle_since));
}

/* If `fd` is this source's and is one-shot, epoll has disabled it by reporting its signal. */
static void record_signal(lull_source *source, int fd)
{
    if (lull_source_has_fd(source) && source->options.fd == fd) {
        source->fd_enabled = lull_source_has(source, LULL_SOURCE_EDGE);
    }
}

bool lull_arm_collect_signals(struct lull_context *context, bool block)
{
    lull_engine *engine = context->engine;
    struct epoll_event events[EVENTS_PER_WAKE];
    int count = epoll_wait(engine->sleep_epoll, events, EVENTS_PER_WAKE, block ? -1 : 0);
    for (int index = 0; index < count; index++) {
        record_signal(&engine->builtins[LULL_DESCRIPTORS], events[index].data.fd);
        for (struct lull_source_entry *entry = context->entries; entry != context->end; entry++) {
            record_signal(entry->source, events[index].data.fd);
        }
    }
    return count == 1 && events[0].data.fd == engine->timer_fd;
}
