/*
 * A wait sleeps as the leader or as a follower (see leader.h), on standby (see standby.h), or
 * deferred (see deferral.h).
 */
#include "engine/sleep.h"

#include "clock/clock.h"
#include "engine/arm.h"
#include "engine/pass.h"
#include "trace/counters.h"
#include "wait/idle.h"
#include "wait/sleep.h"
#include "wait/sleep_hook.h"

enum {
    /* With more followers than this, the leader does not wake them just because it has polled. */
    FEW_FOLLOWERS = 4,
    /* Once so many notifies in a row have left it nothing to do, the leader mutes its sleeps. */
    MAX_FUTILE_NOTIFIES = 8,
    MUTED_SLEEPS = 8
};

/* A notify counts only if it comes this soon in a sleep. Rarer ones cost their sender little. */
#define QUICK_NOTIFY_NS (5 * LULL_US)

/* Sleeps on an eventcount that the thread has entered, unless its condition holds. */
static void sleep_unless_ready(struct lull_engine_wait *wait, struct lull_eventcount *eventcount,
                               uint32_t ticket, uint64_t until)
{
    if (!lull_engine_wait_is_ready(wait)) {
        lull_wait_sleep_on(&wait->waiter, eventcount, ticket,
                           lull_min(wait->waiter.options.deadline, until));
    }
}

/* Returns whether the wait was deferred. Only the application's own waits can be. */
static bool try_defer(struct lull_engine_wait *wait)
{
    lull_engine *engine = wait->context->engine;
    uint64_t start = wait->waiter.now;
    uint64_t until = 0;
    if (wait->ops->is_public && wait->standby.first_sample_time != 0) {
        until = lull_deferral_plan(&wait->deferral, engine, wait->standby.first_sample_time, start);
    }
    if (until == 0) {
        return false;
    }
    struct lull_eventcount *eventcount = &engine->deferral.eventcount;
    unsigned epoch = atomic_load(&engine->leader_epoch);
    uint32_t ticket = lull_eventcount_enter(eventcount);
    bool is_deferred = lull_deferral_may_sleep(&wait->deferral, engine);
    if (is_deferred) {
        sleep_unless_ready(wait, eventcount, ticket, until);
        wait->deferral.has_timed_out = !wait->done && atomic_load(&eventcount->word) == ticket;
        /* It stays deferred unless the engine was quiet, which a short sleep cannot show. */
        wait->deferral.continues =
            wait->waiter.now - start < LULL_GET(&engine->deferral.length_ns) / 2 ||
            lull_deferral_had_event(engine, start) || atomic_load(&engine->leader_epoch) != epoch ||
            lull_standby_sample(&wait->standby, wait->context, wait->waiter.now);
    }
    lull_eventcount_leave(eventcount);
    return is_deferred;
}

bool lull_engine_wait_try_standby(struct lull_engine_wait *wait)
{
    struct lull_wait *waiter = &wait->waiter;
    struct lull_eventcount *eventcount = &wait->context->engine->standby;
    wait->hits = 0;
    if (!lull_standby_sample(&wait->standby, wait->context, waiter->now)) {
        return false;
    }
    do {
        uint64_t until = waiter->now + lull_standby_sleep_ns(&wait->standby, waiter->now);
        sleep_unless_ready(wait, eventcount, lull_eventcount_enter(eventcount), until);
        lull_eventcount_leave(eventcount);
    } while (!wait->done && waiter->now < waiter->options.deadline && !try_defer(wait) &&
             lull_standby_sample(&wait->standby, wait->context, waiter->now));
    return true;
}

/*
 * A thread may sleep as a follower if another thread will arm the sources (rule 2 in leader.h), and
 * if the progress thread has left no error for it to return.
 */
static bool may_follow(const struct lull_context *context)
{
    bool has_leader = (atomic_load(&context->engine->leader) & LULL_LEADER_PRESENT) != 0 ||
                      !lull_leader_is_eligible(context);
    bool has_error = (atomic_load(&context->engine->generation) & LULL_GENERATION_ERROR) != 0;
    return has_leader && (!has_error || lull_context_is_progress_thread(context));
}

/* One call of lead(). */
struct leadership {
    struct lull_engine_wait *wait;
    uint64_t until; /* when the thread must check its condition again, at the latest */
    bool has_resigned;
};

static void resign(struct leadership *self)
{
    struct lull_engine_wait *wait = self->wait;
    bool was_notified = (atomic_load(&wait->context->engine->leader) & LULL_LEADER_WOKEN) != 0;
    wait->futile_notifies = was_notified ? wait->futile_notifies + 1 : 0;
    lull_leader_finish(wait->context);
    self->has_resigned = true;
}

/*
 * Sleeps as the leader, and usually resigns. If the sleep ended only so that a source can be
 * polled, no condition can have changed, and resigning would wake every follower in vain. But a
 * sleep hook may block after this, and must not keep other threads from leading meanwhile.
 */
static void sleep_as_leader(void *arg)
{
    struct leadership *self = arg;
    struct lull_engine_wait *wait = self->wait;
    const lull_engine *engine = wait->context->engine;
    bool has_timed_out = lull_arm_collect_signals(wait->context, true);
    lull_wait_record_sleep(&wait->waiter);
    if (!has_timed_out || wait->waiter.now >= self->until || lull_sleep_hook != NULL ||
        !atomic_load(&engine->leader_polls) ||
        atomic_load(&engine->followers.count) <= FEW_FOLLOWERS) {
        resign(self);
    }
}

/*
 * Arms the sources and sleeps. Returns what a pass would.
 *
 * A thread that notifies after each of a stream of operations, as a UCX sender does, would make a
 * system call for almost every one. So if notifies keep coming in vain, the leader's sleep is
 * muted: it is short, and wakers do not know of it. The sources' descriptors still end it.
 */
static int lead_once(struct leadership *self)
{
    struct lull_engine_wait *wait = self->wait;
    struct lull_context *context = wait->context;
    struct lull_wait *waiter = &wait->waiter;
    uint64_t until = self->until;
    int result = lull_arm_sources(context, waiter->now, waiter->start, &until);
    bool is_muted = wait->futile_notifies >= MAX_FUTILE_NOTIFIES;
    if (result != 0 || until <= waiter->now ||
        (!is_muted && !lull_leader_commit_sleep(context->engine, 0))) {
        resign(self);
        return result;
    }
    uint64_t start = lull_wait_read_clock(waiter);
    if (is_muted) {
        self->until = lull_min(self->until,
                               start + lull_policy_muted_sleep(start - wait->first_futile_notify));
        until = lull_min(until, self->until);
    }
    until = lull_wait_descriptor_deadline(waiter, until);
    lull_leader_set_timeout(context->engine, start, until);
    lull_count(LULL_COUNTER_SLEEPS, 1);
    lull_sleep_through_hook(sleep_as_leader, NULL, self);
    lull_wake_calibrate_end(start, until, waiter->now);
    lull_wake_measure(&context->engine->last_wake, start, waiter->now);
    if (!is_muted && LULL_GET(&context->engine->last_wake.time) > start + QUICK_NOTIFY_NS) {
        wait->futile_notifies = 0;
    } else if (wait->futile_notifies > MAX_FUTILE_NOTIFIES + MUTED_SLEEPS) {
        /* The next sleep is not muted, and shows whether the notifies are still as frequent. */
        wait->futile_notifies = MAX_FUTILE_NOTIFIES - 1;
    }
    return 0;
}

/* Leads until `until` at the latest, and resigns. Returns what a pass would. */
static int lead(struct lull_engine_wait *wait, uint64_t until)
{
    struct leadership self = {.wait = wait, .until = until};
    if (wait->futile_notifies == 0) {
        wait->first_futile_notify = wait->waiter.now;
    }
    int result = 0;
    while (!self.has_resigned) {
        result = lead_once(&self);
    }
    return result;
}

/*
 * Sleeps as the leader or as a follower, and returns what a pass would. The thread makes its last
 * check of `ready` before it becomes the leader, because `ready` may block and a leader must not.
 */
static int lead_or_follow(struct lull_engine_wait *wait)
{
    struct lull_context *context = wait->context;
    lull_engine *engine = context->engine;
    uint32_t ticket = lull_eventcount_enter(&engine->followers);
    unsigned epoch = atomic_load(&engine->leader_epoch);
    if (wait->ops->prepare != NULL) {
        wait->ops->prepare(wait->ops->arg);
    }
    uint64_t until = wait->waiter.options.deadline;
    if (wait->ops->is_public) {
        until = lull_arm_outside_writers(engine, wait->waiter.now, wait->waiter.start, until);
    }
    bool is_leader = !lull_engine_wait_is_ready(wait) && lull_leader_try_acquire(context);
    if (!is_leader && !wait->done && may_follow(context)) {
        lull_leader_follow(engine, wait->waiter.start);
        lull_wait_sleep_on(&wait->waiter, &engine->followers, ticket, until);
        wait->futile_notifies = 0;
    }
    /*
     * A new leader must check `ready` again if the followers have been woken since its last check,
     * or if an earlier leader may have collected the signal that `prepare` requested.
     */
    bool is_stale = atomic_load(&engine->followers.word) != ticket ||
                    atomic_load(&engine->leader_epoch) != epoch;
    lull_eventcount_leave(&engine->followers);
    if (is_leader && (is_stale || !lull_leader_is_eligible(context))) {
        lull_leader_resign(engine);
        return 0;
    }
    return is_leader ? lead(wait, until) : 0;
}

int lull_engine_wait_sleep(struct lull_engine_wait *wait)
{
    int result = try_defer(wait) || lull_engine_wait_try_standby(wait) ? 0 : lead_or_follow(wait);
    return result != 0 || wait->done ? result : lull_pass_nestable(wait->context, LULL_PASS_FULL);
}

void lull_engine_wait_finish(struct lull_engine_wait *wait)
{
    lull_engine *engine = wait->context->engine;
    lull_deferral_finish(&wait->deferral, engine, wait->done, wait->waiter.now);
    lull_standby_end(engine);
}
