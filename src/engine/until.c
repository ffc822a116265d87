/*
 * lull_progress_until(). A wait makes passes, and the waiter of wait/wait.h decides between them
 * whether to spin, yield or sleep. sleep.c does the sleeping.
 */
#include "clock/clock.h"
#include "engine/pass.h"
#include "engine/sleep.h"

enum {
    /* A wait that never sleeps samples for standby after this many passes that handled events. */
    HITS_PER_SAMPLE = 16,
    /* A pass that handles this many events is well behind the producer, and need not pause. */
    FULL_BATCH = 32
};

/* Says where the peer is running. One source's peer on this CPU outweighs all the others. */
static enum lull_peer locate_peer(void *arg, int cpu)
{
    struct lull_engine_wait *wait = arg;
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
    /* A timer ends a sleep on time, so there is no reason to spin for long if one is near. */
    bool is_timed =
        LULL_GET(&context->engine->next_timer) < wait->waiter.now + LULL_MAX_LONG_BUDGET_NS;
    return peer == LULL_PEER_ELSEWHERE && is_timed ? LULL_PEER_UNKNOWN : peer;
}

/* A follower may have taken the wake of lull_engine_notify_one(), which the leader can use too. */
static void pass_wake_on(void *arg)
{
    const struct lull_engine_wait *wait = arg;
    lull_engine_notify(wait->context->engine);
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
LULL_INLINE int poll_once(struct lull_engine_wait *wait, enum lull_step step)
{
    int result = step == LULL_STEP_SLEEP ? lull_engine_wait_sleep(wait)
                                         : lull_pass(wait->context, LULL_PASS_WAIT);
    if (result > 0 && LULL_UNLIKELY(wait->deferral.continues)) {
        /* One event that a deferred waiter happens to find is no reason for it to spin. */
        wait->deferral.continues = false;
    } else if (result > 0) {
        /* More events are likely to follow, so the waiter starts again with spinning. */
        lull_wait_end(&wait->waiter);
        wait->hits++;
        wait->deferral.futile_sleeps = 0;
        wait->deferral.has_timed_out = false;
        wait->futile_notifies = 0;
        lull_context_count(&wait->context->wait_hits, 1);
    }
    if (result < 0 || lull_engine_wait_is_ready(wait)) {
        return result;
    }
    /*
     * A waiter that keeps taking events from a busy thread never gets as far as sleeping, so it
     * also considers standby here, on the first idle pass after an event. Without this, the busy
     * thread's round trips take 5 to 15% longer.
     */
    if (result == 0 && LULL_UNLIKELY(wait->hits >= HITS_PER_SAMPLE)) {
        lull_wait_read_clock(&wait->waiter);
        lull_engine_wait_try_standby(wait);
    }
    return result;
}

static int wait_loop(struct lull_engine_wait *wait)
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
            return lull_engine_wait_is_ready(wait) ? 0 : lull_fail_timeout();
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
    struct lull_engine_wait wait;
    lull_wait_begin(&wait.waiter,
                    (struct lull_wait_options){.deadline = deadline,
                                               .site = (uintptr_t)engine ^ (uintptr_t)ops->ready,
                                               .locate = locate_peer,
                                               .pass_on = pass_wake_on,
                                               .locate_arg = &wait,
                                               .has_long_polls = true,
                                               .is_remote = context->has_remote});
    lull_context_count(&context->calls, 1);
    if (deadline == 0) {
        return try_once(context, ops);
    }
    wait.context = context;
    wait.ops = ops;
    wait.done = false;
    wait.hits = 0;
    wait.futile_notifies = 0;
    wait.standby = (struct lull_standby){0};
    wait.deferral = (struct lull_deferral){0};
    int result = wait_loop(&wait);
    if (LULL_UNLIKELY(wait.standby.first_sample_time != 0)) {
        lull_engine_wait_finish(&wait);
    }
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
    const struct lull_wait_ops ops = {.ready = ready, .arg = arg, .is_public = true};
    return lull_progress_until_ops(engine, &ops, deadline);
}
