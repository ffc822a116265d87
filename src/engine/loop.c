/*
 * An engine inside another event loop. The loop takes part in the watch (engine/watch.h) as any
 * sleeper does, except that its sleep happens between two calls, on the watcher's epoll descriptor.
 */
#include "clock/clock.h"
#include "engine/arm.h"
#include "engine/pass.h"

#include <poll.h>

/* The loop has other work too, so it waits no longer than this for a watcher. */
#define MOST_COURTESY_NS (200 * LULL_US)

int lull_engine_fd(const lull_engine *engine)
{
    return engine->sleep_epoll;
}

static int take_seat(lull_engine *engine, struct lull_seat **seat)
{
    return lull_in_callback() ? lull_fail_in_callback() : lull_seat_take(engine, seat);
}

static void end_wait(struct lull_seat *seat)
{
    lull_engine *engine = seat->engine;
    unsigned watch =
        atomic_fetch_and(&engine->watch, ~(LULL_WATCH_LOOP_WAITS | LULL_WATCH_LOOP_HOLDS));
    atomic_store(&engine->loop_seat, NULL);
    if ((watch & LULL_WATCH_LOOP_HOLDS) != 0) {
        /* The signals may be for sources that this seat does not list yet. */
        if (atomic_load(&engine->stamp) - seat->stamp >= LULL_STAMP_STEP) {
            lull_seat_refresh(seat);
        }
        if (seat->failure.error == 0) {
            lull_arm_collect(seat, false);
        }
        lull_arm_finish(seat);
    }
}

/* Returns false if there is nobody to follow any more. */
static bool follow(struct lull_seat *seat)
{
    unsigned watch = atomic_fetch_or(&seat->engine->watch, LULL_WATCH_LOOP_WAITS);
    lull_fence();
    return ((watch & LULL_WATCH_HELD) != 0 || !lull_watch_is_allowed(seat)) &&
           (atomic_load(&seat->engine->stamp) & LULL_STAMP_FAULT) == 0;
}

static bool is_loops_or_quiet(void *arg)
{
    lull_engine *engine = arg;
    struct pollfd watched = {.fd = engine->sleep_epoll, .events = POLLIN};
    return (atomic_load(&engine->watch) & LULL_WATCH_LOOP_HOLDS) != 0 || poll(&watched, 1, 0) <= 0;
}

/*
 * Signals for another watcher keep the descriptor readable until that thread has collected them.
 * The loop would spin meanwhile, perhaps on the CPU that the watcher needs.
 */
static void let_watcher_collect(lull_engine *engine, uint64_t now)
{
    (void)lull_poll_until(is_loops_or_quiet, engine, now + MOST_COURTESY_NS);
}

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
    struct lull_seat *seat = NULL;
    int result = take_seat(engine, &seat);
    if (result < 0) {
        return result;
    }
    end_wait(seat);
    uint64_t now = lull_now();
    if (engine->loop_active_at == 0) {
        engine->loop_active_at = now;
    }
    atomic_store(&engine->loop_seat, seat);
    if (!lull_watch_take(seat)) {
        lull_watch_follow(engine, engine->loop_active_at);
        if (follow(seat)) {
            let_watcher_collect(engine, now);
            *timeout_ms = -1;
        }
        return 0;
    }
    uint64_t until = lull_watch_is_allowed(seat) ? LULL_FOREVER : now;
    result = lull_arm_sources(seat, now, engine->loop_active_at, &until);
    /* The arming took time, and before it another watcher may have heard the alarm go off. */
    now = lull_now();
    if (result == 0 && until > now && lull_watch_settle(engine, LULL_WATCH_LOOP_HOLDS)) {
        /* The alarm makes the descriptor readable on time, which a timeout in ms cannot. */
        lull_watch_set_alarm(engine, now, until);
        *timeout_ms = to_timeout_ms(now, until);
        return 0;
    }
    lull_arm_finish(seat);
    if (result > 0) {
        engine->loop_active_at = 0;
    }
    return result < 0 ? result : 0;
}

int lull_engine_dispatch(lull_engine *engine)
{
    struct lull_seat *seat = NULL;
    int result = take_seat(engine, &seat);
    if (result < 0) {
        return result;
    }
    end_wait(seat);
    result = lull_pass_thorough(seat);
    if (result > 0) {
        engine->loop_active_at = 0;
    }
    return result;
}
