/*
 * lull_progress_until(). A wait makes passes, and the waiter of wait/wait.h decides between them
 * whether to spin, yield or sleep. A thread sleeps as the leader, as a follower, or on standby.
 * leader.h explains why no wake-up is lost.
 */
#include "clock/clock.h"
#include "engine/arm.h"
#include "engine/pass.h"
#include "engine/standby.h"
#include "trace/counters.h"
#include "wait/idle.h"
#include "wait/sleep_hook.h"

enum {
    /* A wait that never sleeps samples for standby after this many passes that handled events. */
    HITS_PER_SAMPLE = 16,
    /* A pass that handles this many events is well behind the producer, and need not pause. */
    FULL_BATCH = 32
};

struct wait {
    struct lull_wait waiter;
    struct lull_context *context;
    const struct lull_wait_ops *ops;
    bool done;     /* `ready` has returned true */
    unsigned hits; /* passes that handled events since the last sample for standby */
    struct lull_standby standby;
};

/* Says where the peer is running. One source's peer on this CPU outweighs all the others. */
static enum lull_peer locate_peer(void *arg, int cpu)
{
    struct wait *wait = arg;
    if (wait->ops->locate != NULL) {
        return wait->ops->locate(wait->ops->arg, cpu);
    }
    struct lull_context *context = wait->context;
    enum lull_peer peer = LULL_PEER_UNKNOWN;
    if (!context->has_peer_cpu) {
        return peer;
    }
    lull_context_enter(context);
    for (struct lull_source_entry *entry = context->entries;
         entry != context->end && peer != LULL_PEER_HERE; entry++) {
        const lull_source_options *options = &entry->source->options;
        if (options->peer_cpu != NULL && lull_context_protect(context, entry->source)) {
            int peer_cpu = options->peer_cpu(options->arg);
            peer = peer_cpu >= 0 ? lull_peer_on(peer_cpu, cpu) : peer;
        }
    }
    lull_context_leave(context);
    return peer;
}

/* A follower may have taken the wake of lull_engine_notify_one(), which the leader can use too. */
static void pass_wake_on(void *arg)
{
    const struct wait *wait = arg;
    lull_engine_notify(wait->context->engine);
}

/* Calls `ready` unless it has already returned true, since it may consume what it waited for. */
static bool check_ready(struct wait *wait)
{
    wait->done = wait->done || wait->ops->ready(wait->ops->arg);
    return wait->done;
}

/*
 * Stays on standby for as long as the other threads keep the engine busy, and polls nothing
 * meanwhile. Returns false at once if they are not busy.
 */
static bool try_standby(struct wait *wait)
{
    struct lull_wait *waiter = &wait->waiter;
    struct lull_eventcount *eventcount = &wait->context->engine->standby;
    wait->hits = 0;
    if (!lull_standby_sample(&wait->standby, wait->context, waiter->now)) {
        return false;
    }
    do {
        uint64_t until = waiter->now + lull_standby_sleep_ns(&wait->standby, waiter->now);
        uint32_t ticket = lull_eventcount_enter(eventcount);
        if (!check_ready(wait)) {
            lull_wait_sleep_on(waiter, eventcount, ticket,
                               lull_min(waiter->options.deadline, until));
        }
        lull_eventcount_leave(eventcount);
    } while (!wait->done && waiter->now < waiter->options.deadline &&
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

/*
 * Sleeps as the leader, and resigns. The sleep hook may block after this, and must not keep other
 * threads from leading meanwhile.
 */
static void sleep_and_resign(void *arg)
{
    struct wait *wait = arg;
    lull_arm_collect_signals(wait->context, true);
    lull_wait_record_sleep(&wait->waiter);
    lull_leader_finish(wait->context);
}

/* Arms the sources, sleeps as the leader, and resigns. Returns what a pass would. */
static int lead(struct wait *wait, uint64_t until)
{
    struct lull_context *context = wait->context;
    struct lull_wait *waiter = &wait->waiter;
    uint64_t start = waiter->now;
    int result = lull_arm_sources(context, start, waiter->start, &until);
    if (result == 0 && until > start && lull_leader_commit_sleep(context->engine, 0)) {
        start = lull_wait_read_clock(waiter);
        until = lull_wait_descriptor_deadline(waiter, until);
        lull_leader_set_timeout(context->engine, start, until);
        lull_count(LULL_COUNTER_SLEEPS, 1);
        lull_sleep_through_hook(sleep_and_resign, NULL, wait);
        lull_wake_calibrate_end(start, until, waiter->now);
        lull_wake_measure(&context->engine->last_wake, start, waiter->now);
    } else {
        lull_leader_finish(context);
    }
    return result;
}

/*
 * Sleeps as the leader or as a follower, and returns what a pass would. The thread makes its last
 * check of `ready` before it becomes the leader, because `ready` may block and a leader must not.
 */
static int lead_or_follow(struct wait *wait)
{
    struct lull_context *context = wait->context;
    lull_engine *engine = context->engine;
    uint32_t ticket = lull_eventcount_enter(&engine->followers);
    unsigned epoch = atomic_load(&engine->leader_epoch);
    if (wait->ops->prepare != NULL) {
        wait->ops->prepare(wait->ops->arg);
    }
    uint64_t until = wait->waiter.options.deadline;
    if (wait->ops->has_outside_writers) {
        until = lull_arm_outside_writers(engine, wait->waiter.now, wait->waiter.start, until);
    }
    bool is_leader = !check_ready(wait) && lull_leader_try_acquire(context);
    if (!is_leader && !wait->done && may_follow(context)) {
        lull_leader_follow(engine, wait->waiter.start);
        lull_wait_sleep_on(&wait->waiter, &engine->followers, ticket, until);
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

/* Sleeps in one of the three ways, and then checks everything. Returns what a pass would. */
static LULL_OUT_OF_LINE int sleep_and_pass(struct wait *wait)
{
    int result = try_standby(wait) ? 0 : lead_or_follow(wait);
    return result != 0 || wait->done ? result : lull_pass_nestable(wait->context, LULL_PASS_FULL);
}

/* The whole of a wait with a deadline of 0, and the last attempt of an idle one that times out. */
static int try_once(struct lull_context *context, const struct lull_wait_ops *ops)
{
    int result = lull_pass_nestable(context, LULL_PASS_FULL);
    if (result < 0) {
        return result;
    }
    return ops->ready(ops->arg) ? 0 : lull_fail_timeout();
}

/* Sleeps if `step` says so, makes one pass, and checks `ready`. Returns the pass's result. */
LULL_INLINE int poll_once(struct wait *wait, enum lull_step step)
{
    int result =
        step == LULL_STEP_SLEEP ? sleep_and_pass(wait) : lull_pass(wait->context, LULL_PASS_WAIT);
    if (result > 0) {
        /* More events are likely to follow, so the waiter starts again with spinning. */
        lull_wait_end(&wait->waiter);
        wait->hits++;
        lull_context_count(&wait->context->wait_hits, 1);
    }
    if (result < 0 || check_ready(wait)) {
        return result;
    }
    /*
     * A waiter that keeps taking events from a busy thread never gets as far as sleeping, so it
     * also considers standby here, on the first idle pass after an event. Without this, the busy
     * thread's round trips take 5 to 15% longer.
     */
    if (result == 0 && LULL_UNLIKELY(wait->hits >= HITS_PER_SAMPLE)) {
        lull_wait_read_clock(&wait->waiter);
        try_standby(wait);
    }
    return result;
}

static int wait_loop(struct wait *wait)
{
    uint64_t deadline = wait->waiter.options.deadline;
    enum lull_step step = LULL_STEP_POLL;
    while (step != LULL_STEP_TIMEOUT) {
        int result = poll_once(wait, step);
        if (result < 0 || wait->done) {
            return result < 0 ? result : 0;
        }
        /* The waiter checks the deadline only after idle passes, and there may be none. */
        if (result > 0 && deadline != LULL_FOREVER && lull_now() >= deadline) {
            return check_ready(wait) ? 0 : lull_fail_timeout();
        }
        /*
         * Several events at once suggest a stream, which is faster in larger batches. Without this
         * pause, the rate of 8-byte messages is 5 to 18% lower.
         */
        if (result > 1 && result < FULL_BATCH) {
            lull_wait_for_batch();
        }
        step = result > 0 ? LULL_STEP_POLL : lull_wait_step(&wait->waiter);
    }
    return try_once(wait->context, wait->ops);
}

int lull_progress_until_ops(lull_engine *engine, const struct lull_wait_ops *ops, uint64_t deadline)
{
    if (ops->ready(ops->arg)) {
        /* The hint was for this wait, and must not reach the next. */
        lull_wait_hint(-1);
        return 0;
    }
    struct lull_context *context = lull_context_find(engine);
    if (LULL_UNLIKELY(context == NULL || lull_in_callback())) {
        int result = lull_would_deadlock(deadline) ? lull_fail_in_callback()
                                                   : lull_context_get(engine, &context);
        if (result < 0) {
            return result;
        }
    }
    /* The waiter is large and initializes only what it needs, so the struct has no initializer. */
    struct wait wait;
    lull_wait_begin(&wait.waiter,
                    (struct lull_wait_options){.deadline = deadline,
                                               .site = (uintptr_t)engine ^ (uintptr_t)ops->ready,
                                               .locate = locate_peer,
                                               .pass_on = pass_wake_on,
                                               .locate_arg = &wait,
                                               .is_remote = context->has_remote});
    lull_context_count(&context->calls, 1);
    if (deadline == 0) {
        return try_once(context, ops);
    }
    wait.context = context;
    wait.ops = ops;
    wait.done = false;
    wait.hits = 0;
    wait.standby = (struct lull_standby){0};
    int result = wait_loop(&wait);
    lull_standby_end(&wait.standby, engine);
    if (result == 0) {
        lull_wait_end(&wait.waiter);
    }
    return result;
}

int lull_progress_until(lull_engine *engine, lull_ready_fn ready, void *arg, uint64_t deadline)
{
    if (ready == NULL) {
        return lull_fail_no_condition();
    }
    const struct lull_wait_ops ops = {.ready = ready, .arg = arg, .has_outside_writers = true};
    return lull_progress_until_ops(engine, &ops, deadline);
}
