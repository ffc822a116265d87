#include "engine/watch.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define HANDED_TO_LOOP                                                                             \
    (LULL_WATCH_HELD | LULL_WATCH_LOOP_HOLDS | LULL_WATCH_WOKEN | LULL_WATCH_ASLEEP)

static int control(lull_engine *engine, int operation, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.fd = fd};
    return epoll_ctl(engine->sleep_epoll, operation, fd, &event);
}

int lull_watch_open(lull_engine *engine)
{
    engine->sleep_epoll = epoll_create1(EPOLL_CLOEXEC);
    if (engine->sleep_epoll < 0) {
        return lull_fail_errno("create an epoll descriptor");
    }
    /* Edge-triggered, these two signal each time without ever being read. */
    engine->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (engine->bell < 0 || control(engine, EPOLL_CTL_ADD, engine->bell, EPOLLIN | EPOLLET) < 0) {
        return lull_fail_errno("create an eventfd");
    }
    /* Unlike epoll's own timeout, it counts nanoseconds and has no slack. */
    engine->alarm = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (engine->alarm < 0 || control(engine, EPOLL_CTL_ADD, engine->alarm, EPOLLIN | EPOLLET) < 0) {
        return lull_fail_errno("create a timerfd");
    }
    return 0;
}

void lull_watch_close(lull_engine *engine)
{
    const int fds[] = {engine->sleep_epoll, engine->bell, engine->alarm, engine->descriptor_epoll};
    for (size_t index = 0; index < sizeof fds / sizeof *fds; index++) {
        if (fds[index] >= 0) {
            close(fds[index]);
        }
    }
}

/* One-shot, so that a descriptor which stays readable is silent until its source is armed again. */
int lull_watch_add_source(lull_source *source)
{
    source->fd_enabled = lull_source_has(source, LULL_SOURCE_EDGE);
    return control(source->engine, EPOLL_CTL_ADD, source->options.fd,
                   source->fd_enabled ? EPOLLIN | EPOLLET : EPOLLONESHOT);
}

int lull_watch_enable_source(lull_source *source)
{
    return control(source->engine, EPOLL_CTL_MOD, source->options.fd, EPOLLIN | EPOLLONESHOT);
}

/* The thread that makes the watch `woken` always rings, so clearing the bit loses nothing. */
static void ring(lull_engine *engine, unsigned woken)
{
    int saved_errno = errno;
    lull_wake_record(&engine->bell_note);
    eventfd_write(engine->bell, 1);
    errno = saved_errno;
    atomic_compare_exchange_strong(&engine->watch, &woken, woken & ~LULL_WATCH_ASLEEP);
}

static void wake_sleepers(struct lull_eventcount *sleepers)
{
    if (lull_eventcount_has_sleepers(sleepers)) {
        lull_eventcount_wake_all(sleepers);
    }
}

bool lull_watch_take(struct lull_seat *seat)
{
    lull_engine *engine = seat->engine;
    unsigned watch = atomic_load(&engine->watch);
    for (;;) {
        unsigned taken = watch | LULL_WATCH_HELD;
        if ((watch & LULL_WATCH_LOOP_HOLDS) != 0 && atomic_load(&engine->loop_seat) == seat) {
            /* The loop's own thread is about to wait in lull, and would wait for itself. */
            taken = LULL_WATCH_HELD | LULL_WATCH_LOOP_WAITS;
        } else if ((watch & LULL_WATCH_HELD) != 0 || !lull_watch_is_allowed(seat)) {
            return false;
        }
        if (atomic_compare_exchange_weak(&engine->watch, &watch, taken)) {
            lull_fence();
            return true;
        }
    }
}

bool lull_watch_settle(lull_engine *engine, unsigned more)
{
    unsigned watch = atomic_load(&engine->watch);
    while ((watch & LULL_WATCH_WOKEN) == 0) {
        if (atomic_compare_exchange_weak(&engine->watch, &watch,
                                         watch | more | LULL_WATCH_ASLEEP)) {
            return true;
        }
    }
    return false;
}

void lull_watch_give_up(lull_engine *engine)
{
    unsigned watch = atomic_load(&engine->watch);
    unsigned next = 0;
    do {
        next = (watch & LULL_WATCH_LOOP_WAITS) != 0 ? HANDED_TO_LOOP : 0;
    } while (!atomic_compare_exchange_weak(&engine->watch, &watch, next));
    if (next != 0) {
        ring(engine, next);
    }
    wake_sleepers(&engine->followers);
}

void lull_watch_follow(lull_engine *engine, uint64_t start)
{
    /* A later start that this overwrites is stored again, since the wake reaches all followers. */
    if (start > atomic_load(&engine->newest_wait)) {
        atomic_store(&engine->newest_wait, start);
        if (atomic_load(&engine->watcher_naps)) {
            lull_watch_wake_watcher(engine);
        }
    }
}

void lull_watch_set_alarm(lull_engine *engine, uint64_t now, uint64_t until)
{
    /* An alarm that is too early costs one needless wake; setting it costs a call each sleep. */
    if (until == LULL_FOREVER || (engine->alarm_time > now && engine->alarm_time <= until)) {
        return;
    }
    struct itimerspec setting = {.it_value = lull_timespec(until)};
    timerfd_settime(engine->alarm, TFD_TIMER_ABSTIME, &setting, NULL);
    engine->alarm_time = until;
}

void lull_watch_wake_watcher(lull_engine *engine)
{
    unsigned watch = atomic_load(&engine->watch);
    while (watch != 0 && (watch & LULL_WATCH_WOKEN) == 0) {
        unsigned woken = (watch & LULL_WATCH_HELD) != 0 ? watch | LULL_WATCH_WOKEN : HANDED_TO_LOOP;
        if (atomic_compare_exchange_weak(&engine->watch, &watch, woken)) {
            watch = woken;
        }
    }
    /* A waker may be stopped just here, so the next one rings too until the bell has been rung. */
    if ((watch & LULL_WATCH_ASLEEP) != 0) {
        ring(engine, watch);
    }
}

void lull_watch_wake_all(lull_engine *engine)
{
    wake_sleepers(&engine->followers);
    lull_watch_wake_watcher(engine);
}

void lull_engine_notify(lull_engine *engine)
{
    lull_fence();
    lull_watch_wake_all(engine);
    wake_sleepers(&engine->nappers);
}

void lull_engine_notify_one(lull_engine *engine)
{
    lull_fence();
    /* Only the watcher makes sure of a source's work, and the progress thread has no condition. */
    if (atomic_load(&engine->notified_sources) != 0 || atomic_load(&engine->has_thread)) {
        lull_watch_wake_all(engine);
    } else if (lull_eventcount_has_sleepers(&engine->followers) &&
               lull_eventcount_wake_one(&engine->followers)) {
        return;
    }
    lull_watch_wake_watcher(engine);
    wake_sleepers(&engine->nappers);
}
