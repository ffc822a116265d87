/* Choosing the leader, and waking sleeping threads. leader.h explains why no wake-up is lost. */
#include "engine/leader.h"

#include "clock/clock.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>

/* The state in which another thread has made the external loop the leader, in order to wake it. */
#define LOOP_PROMOTED                                                                              \
    (LULL_LEADER_PRESENT | LULL_LEADER_IS_LOOP | LULL_LEADER_WOKEN | LULL_LEADER_ASLEEP)

static int update_epoll(lull_engine *engine, int operation, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.fd = fd};
    return epoll_ctl(engine->sleep_epoll, operation, fd, &event);
}

int lull_leader_init(lull_engine *engine)
{
    engine->sleep_epoll = epoll_create1(EPOLL_CLOEXEC);
    if (engine->sleep_epoll < 0) {
        return lull_fail_errno("create an epoll descriptor");
    }
    /* Both descriptors are edge-triggered, so they signal every time without ever being read. */
    const uint32_t edge = EPOLLIN | EPOLLET;
    engine->doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (engine->doorbell < 0 || update_epoll(engine, EPOLL_CTL_ADD, engine->doorbell, edge) < 0) {
        return lull_fail_errno("create an eventfd");
    }
    /* Unlike the timeout of epoll_wait(), a timerfd counts nanoseconds and has no timer slack. */
    engine->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (engine->timer_fd < 0 || update_epoll(engine, EPOLL_CTL_ADD, engine->timer_fd, edge) < 0) {
        return lull_fail_errno("create a timerfd");
    }
    return 0;
}

/*
 * Unless it is edge-triggered, the descriptor is one-shot. One that stays readable then wakes the
 * leader only once for each time that its source is armed.
 */
int lull_leader_add_source(lull_source *source)
{
    source->fd_enabled = lull_source_has(source, LULL_SOURCE_EDGE);
    return update_epoll(source->engine, EPOLL_CTL_ADD, source->options.fd,
                        source->fd_enabled ? EPOLLIN | EPOLLET : EPOLLONESHOT);
}

int lull_leader_enable_source(lull_source *source)
{
    return update_epoll(source->engine, EPOLL_CTL_MOD, source->options.fd, EPOLLIN | EPOLLONESHOT);
}

/*
 * Writes the doorbell, and then clears LULL_LEADER_ASLEEP if the state is still `woken`, so that
 * later wakers skip the system call. The state may by then describe a later sleep. That loses no
 * wake-up, because the thread that sets LULL_LEADER_WOKEN for a sleep always writes the doorbell.
 */
static void write_doorbell(lull_engine *engine, unsigned woken)
{
    int saved_errno = errno;
    lull_wake_record(&engine->last_wake);
    eventfd_write(engine->doorbell, 1);
    errno = saved_errno;
    atomic_compare_exchange_strong(&engine->leader, &woken, woken & ~LULL_LEADER_ASLEEP);
}

bool lull_leader_try_acquire(struct lull_context *context)
{
    lull_engine *engine = context->engine;
    unsigned state = atomic_load(&engine->leader);
    for (;;) {
        unsigned next = state | LULL_LEADER_PRESENT;
        if ((state & LULL_LEADER_IS_LOOP) != 0 && atomic_load(&engine->loop_context) == context) {
            /*
             * The external loop's own thread is about to wait inside lull. As a follower of the
             * loop it would wait for itself, so it takes over and the loop follows instead.
             */
            next = LULL_LEADER_PRESENT | LULL_LOOP_FOLLOWS;
        } else if ((state & LULL_LEADER_PRESENT) != 0 || !lull_leader_is_eligible(context)) {
            return false;
        }
        if (atomic_compare_exchange_weak(&engine->leader, &state, next)) {
            /* Pairs with the waker's fence: it sees this leader, or the polls see its work. */
            lull_fence();
            return true;
        }
    }
}

bool lull_leader_commit_sleep(lull_engine *engine, unsigned extra_bits)
{
    unsigned state = atomic_load(&engine->leader);
    while ((state & LULL_LEADER_WOKEN) == 0) {
        if (atomic_compare_exchange_weak(&engine->leader, &state,
                                         state | extra_bits | LULL_LEADER_ASLEEP)) {
            return true;
        }
    }
    return false;
}

void lull_leader_set_timeout(lull_engine *engine, uint64_t now, uint64_t until)
{
    /*
     * A timerfd that is already set to an earlier time is left alone. That costs one needless
     * wake-up, whereas setting it again would cost a system call for every sleep, which adds 25% to
     * a ping-pong that sleeps with a deadline on one CPU.
     */
    if (until == LULL_FOREVER ||
        (engine->timer_fd_deadline > now && engine->timer_fd_deadline <= until)) {
        return;
    }
    struct itimerspec setting = {.it_value = lull_timespec(until)};
    timerfd_settime(engine->timer_fd, TFD_TIMER_ABSTIME, &setting, NULL);
    engine->timer_fd_deadline = until;
}

void lull_leader_resign(lull_engine *engine)
{
    unsigned state = atomic_load(&engine->leader);
    unsigned next = 0;
    do {
        next = (state & LULL_LOOP_FOLLOWS) != 0 ? LOOP_PROMOTED : 0;
    } while (!atomic_compare_exchange_weak(&engine->leader, &state, next));
    if (next != 0) {
        write_doorbell(engine, next);
    }
    lull_eventcount_notify(&engine->followers);
}

static void mark_unarmed(struct lull_source_entry *entry, const struct lull_source_entry *end)
{
    for (; entry != end; entry++) {
        /* The load avoids taking the cache line away from pollers when nothing would change. */
        if (atomic_load_explicit(&entry->source->arm_state, memory_order_relaxed) != LULL_UNARMED) {
            atomic_store_explicit(&entry->source->arm_state, LULL_UNARMED, memory_order_relaxed);
        }
    }
}

void lull_leader_finish(struct lull_context *context)
{
    if (!context->resigned_early) {
        mark_unarmed(context->entries, context->end);
        mark_unarmed(context->builtins, context->builtins + LULL_BUILTINS);
        atomic_fetch_add(&context->engine->leader_epoch, 1);
        lull_leader_resign(context->engine);
    }
    context->resigned_early = false;
}

void lull_leader_follow(lull_engine *engine, uint64_t start)
{
    /*
     * The store may overwrite a later start that another follower has just stored. The leader's
     * resignation then wakes all followers, so that follower stores its start again.
     */
    if (start > atomic_load(&engine->newest_wait)) {
        atomic_store(&engine->newest_wait, start);
        if (atomic_load(&engine->leader_polls)) {
            lull_leader_wake(engine);
        }
    }
}

void lull_leader_wake(lull_engine *engine)
{
    unsigned state = atomic_load(&engine->leader);
    while (state != 0 && (state & LULL_LEADER_WOKEN) == 0) {
        /* If there is no leader, the only bit that can be set is LULL_LOOP_FOLLOWS. */
        unsigned woken =
            (state & LULL_LEADER_PRESENT) != 0 ? state | LULL_LEADER_WOKEN : LOOP_PROMOTED;
        if (atomic_compare_exchange_weak(&engine->leader, &state, woken)) {
            state = woken;
        }
    }
    /*
     * A waker can be suspended at this point, for instance at a safepoint. So every waker writes
     * the doorbell until one of them has finished doing so.
     */
    if ((state & LULL_LEADER_ASLEEP) != 0) {
        write_doorbell(engine, state);
    }
}

void lull_leader_wake_all(lull_engine *engine)
{
    lull_eventcount_notify(&engine->followers);
    lull_leader_wake(engine);
}

void lull_engine_notify(lull_engine *engine)
{
    /* Orders the caller's change before the checks for sleepers, as rule 1 in leader.h requires. */
    lull_fence();
    lull_leader_wake_all(engine);
    lull_eventcount_notify(&engine->standby);
    lull_eventcount_notify(&engine->deferral.eventcount);
}

void lull_engine_notify_one(lull_engine *engine)
{
    lull_fence();
    /*
     * Waking one follower is not enough in two cases. The notify may be for a source's work, which
     * only the leader is sure to poll for. Or the thread that wakes may be the progress thread,
     * which is not waiting for the caller's condition.
     */
    if (atomic_load(&engine->notified_sources) != 0 || atomic_load(&engine->has_thread)) {
        lull_leader_wake_all(engine);
    } else if (lull_eventcount_has_sleepers(&engine->followers) &&
               lull_eventcount_wake_one(&engine->followers)) {
        return;
    }
    lull_leader_wake(engine);
    lull_eventcount_notify(&engine->standby);
    if (lull_eventcount_has_sleepers(&engine->deferral.eventcount)) {
        lull_eventcount_wake_one(&engine->deferral.eventcount);
    }
}
