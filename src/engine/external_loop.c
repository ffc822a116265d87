/*
 * Running an engine inside another event loop. The loop is the leader or a follower (see leader.h)
 * like any other sleeping thread. The difference is that in either role it sleeps between two calls
 * into lull, and does so on the leader's epoll descriptor.
 */
#include "clock/clock.h"
#include "engine/arm.h"
#include "engine/pass.h"

#include <poll.h>

/* The loop has other work to do, so it waits no longer than this for a leader to wake up. */
#define MAX_LEADER_WAIT_NS (200 * LULL_US)

int lull_engine_fd(const lull_engine *engine)
{
    return engine->sleep_epoll;
}

/* Gets the calling thread's context, and ends the sleep that the last prepare began, if any. */
static int end_sleep(lull_engine *engine, struct lull_context **out)
{
    int result = lull_in_callback() ? lull_fail_in_callback() : lull_context_get(engine, out);
    if (result < 0) {
        return result;
    }
    struct lull_context *context = *out;
    unsigned state = atomic_fetch_and(&engine->leader, ~(LULL_LOOP_FOLLOWS | LULL_LEADER_IS_LOOP));
    atomic_store(&engine->loop_context, NULL);
    if ((state & LULL_LEADER_IS_LOOP) != 0) {
        /* The signals may be for sources that this context does not list yet. */
        if (lull_context_is_stale(context, atomic_load(&engine->generation))) {
            lull_context_refresh(context);
        }
        if (context->error.code == 0) {
            lull_arm_collect_signals(context, false);
        }
        lull_leader_finish(context);
    }
    return 0;
}

/*
 * Makes the loop a follower. Returns false if it must not sleep, because the leader has resigned
 * meanwhile or the progress thread has left an error.
 */
static bool follow(struct lull_context *context)
{
    unsigned state = atomic_fetch_or(&context->engine->leader, LULL_LOOP_FOLLOWS);
    /* Pairs with the waker's fence, like the one in entering the followers' eventcount. */
    lull_fence();
    return ((state & LULL_LEADER_PRESENT) != 0 || !lull_leader_is_eligible(context)) &&
           (atomic_load(&context->engine->generation) & LULL_GENERATION_ERROR) == 0;
}

/* Whether the epoll descriptor is free of signals that are meant for another thread. */
static bool leader_has_collected(void *arg)
{
    lull_engine *engine = arg;
    struct pollfd watched = {.fd = engine->sleep_epoll, .events = POLLIN};
    return (atomic_load(&engine->leader) & LULL_LEADER_IS_LOOP) != 0 || poll(&watched, 1, 0) <= 0;
}

/* Converts to a timeout for poll(2), rounding up. `until` is later than `now`. */
static int to_timeout_ms(uint64_t now, uint64_t until)
{
    if (until == LULL_FOREVER) {
        return -1;
    }
    uint64_t ms = (until - now - 1) / LULL_MS + 1;
    return ms < INT_MAX ? (int)ms : INT_MAX;
}

int lull_engine_prepare(lull_engine *engine, int *timeout_ms)
{
    *timeout_ms = 0;
    struct lull_context *context = NULL;
    int result = end_sleep(engine, &context);
    if (result < 0) {
        return result;
    }
    uint64_t now = lull_now();
    if (engine->loop_idle_since == 0) {
        engine->loop_idle_since = now;
    }
    atomic_store(&engine->loop_context, context);
    if (!lull_leader_try_acquire(context)) {
        lull_leader_follow(engine, engine->loop_idle_since);
        if (follow(context)) {
            /*
             * Signals for the leader keep the descriptor readable until the leader collects them.
             * The loop would spin meanwhile, perhaps on the very CPU that the leader needs.
             */
            (void)lull_poll_until(leader_has_collected, engine, now + MAX_LEADER_WAIT_NS);
            *timeout_ms = to_timeout_ms(
                now, lull_arm_outside_writers(engine, now, engine->loop_idle_since, LULL_FOREVER));
        }
        return 0;
    }
    uint64_t until =
        lull_arm_outside_writers(engine, now, engine->loop_idle_since,
                                 lull_leader_is_eligible(context) ? LULL_FOREVER : now);
    result = lull_arm_sources(context, now, engine->loop_idle_since, &until);
    /*
     * The clock is read again because arming takes time, and because the timerfd may have expired
     * since the first reading and had its signal collected by the previous leader.
     */
    now = lull_now();
    if (result == 0 && until > now && lull_leader_commit_sleep(engine, LULL_LEADER_IS_LOOP)) {
        /* The timerfd makes the descriptor readable on time, which a timeout in ms cannot do. */
        lull_leader_set_timeout(engine, now, until);
        *timeout_ms = to_timeout_ms(now, until);
        return 0;
    }
    lull_leader_finish(context);
    if (result > 0) {
        engine->loop_idle_since = 0;
    }
    return result < 0 ? result : 0;
}

int lull_engine_dispatch(lull_engine *engine)
{
    struct lull_context *context = NULL;
    int result = end_sleep(engine, &context);
    if (result == 0) {
        result = lull_pass_nestable(context, LULL_PASS_FULL);
    }
    if (result > 0) {
        engine->loop_idle_since = 0;
    }
    return result;
}
