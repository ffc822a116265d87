/*
 * Who sleeps where, and why no wake-up is lost.
 *
 * One sleeper at a time holds the watch. It arms the sources and sleeps in epoll on their
 * descriptors, a bell (an eventfd) and an alarm (a timerfd). The others are followers, and sleep on
 * a futex. Three rules cover them:
 *
 * 1. A sleeper enters the followers, fences, and only then looks at its condition. A watcher takes
 *    the watch before it leaves them, and then looks at the sources. Whoever handles an event or
 *    notifies fences, and wakes the followers and then the watcher. So one sees the other.
 * 2. A follower sleeps only if it saw the watch held after it entered, and whoever gives the watch
 *    up wakes all followers. So while anyone sleeps, someone has the sources armed or is on the way
 *    to. (A progress thread with exclusive sources takes on that duty for as long as it runs.)
 * 3. A source's lock keeps the watcher from arming only if its holder then wakes the watcher.
 *
 * A waiter that stands aside for busier threads is a napper instead: it sleeps for a bounded time,
 * and only a notify wakes it sooner.
 *
 * Checked by tests/models/spin/engine.pml and tests/models/relacy/engine.c.
 */
#ifndef LULL_ENGINE_WATCH_H
#define LULL_ENGINE_WATCH_H

#include "engine/seat.h"

#define LULL_WATCH_HELD 1U
#define LULL_WATCH_ASLEEP 2U      /* and the bell has not been rung */
#define LULL_WATCH_WOKEN 4U       /* so it will look again before it sleeps */
#define LULL_WATCH_LOOP_HOLDS 8U  /* by the hosting loop, between prepare and dispatch */
#define LULL_WATCH_LOOP_WAITS 16U /* the loop follows, and is woken by being handed the watch */

int lull_watch_open(lull_engine *engine);
void lull_watch_close(lull_engine *engine);

/* Puts the source's descriptor in the epoll set, or switches it on again. As epoll_ctl returns. */
int lull_watch_add_source(lull_source *source);
int lull_watch_enable_source(lull_source *source);

/* Whether the thread could arm every source. */
static inline bool lull_watch_is_allowed(const struct lull_seat *seat)
{
    return lull_seat_is_progress_thread(seat) || !atomic_load(&seat->engine->thread_watches);
}

/* Takes the watch if it is free and allowed, and fences. */
bool lull_watch_take(struct lull_seat *seat);

/* Sets `more` and LULL_WATCH_ASLEEP, unless the watcher has been woken since it took the watch. */
bool lull_watch_settle(lull_engine *engine, unsigned more);

void lull_watch_give_up(lull_engine *engine);

/* Before a follower sleeps: makes the watcher's naps short enough for a wait since `start`. */
void lull_watch_follow(lull_engine *engine, uint64_t start);

/* Makes sure that the epoll set is readable by `until`. */
void lull_watch_set_alarm(lull_engine *engine, uint64_t now, uint64_t until);

/* These two need a fence before them. */
void lull_watch_wake_watcher(lull_engine *engine);
void lull_watch_wake_all(lull_engine *engine);

/* After a pass that handled events. */
static inline void lull_watch_announce(lull_engine *engine)
{
    /* A second thread sets `shared` and fences heavily before it first looks at anything. */
    lull_fence_light();
    if (atomic_load_explicit(&engine->shared, memory_order_relaxed)) {
        lull_fence();
    }
    if (atomic_load(&engine->followers.count) != 0 || atomic_load(&engine->watch) != 0) {
        lull_watch_wake_all(engine);
    }
}

#endif
