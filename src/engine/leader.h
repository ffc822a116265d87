/*
 * Leader and followers: how several threads sleep on one engine, and why no wake-up is lost.
 *
 * One sleeping thread at a time is the leader. It arms the sources and sleeps in epoll, on their
 * descriptors, on a doorbell (an eventfd) and on a timerfd. The other sleeping threads are
 * followers, and sleep on an eventcount. Three rules keep them from missing an event:
 *
 * 1. A thread that is about to sleep enters the followers' eventcount, fences, and only then checks
 *    its condition. If it becomes the leader, it does so before it leaves the eventcount, and polls
 *    the sources afterwards. A thread that handles an event or notifies the engine fences, and then
 *    wakes the followers and the leader, in that order. So either the sleeper sees the change, or
 *    the waker sees the sleeper.
 * 2. A follower sleeps only if it saw a leader after it entered the eventcount, and a leader that
 *    resigns wakes all followers. So while any thread sleeps, some thread has armed the sources or
 *    is about to. While there are exclusive sources, that thread is always the progress thread.
 * 3. If the leader cannot arm a source because another thread holds its lock, that thread wakes the
 *    leader when it unlocks.
 *
 * A waiter that is on standby (see standby.h) or deferred (see deferral.h) is neither leader nor
 * follower. It sleeps for a bounded time.
 *
 * Checked by tests/models/spin/engine.pml and tests/models/relacy/engine.c.
 */
#ifndef LULL_ENGINE_LEADER_H
#define LULL_ENGINE_LEADER_H

#include "engine/types.h"

/* The bits of the engine's `leader`. The loop is the external event loop of external_loop.c. */
#define LULL_LEADER_PRESENT 1U
#define LULL_LEADER_ASLEEP 2U  /* it may be in epoll, and no waker has written the doorbell yet */
#define LULL_LEADER_WOKEN 4U   /* it must check everything again instead of sleeping */
#define LULL_LEADER_IS_LOOP 8U /* the loop is the leader, between its prepare and its dispatch */
#define LULL_LOOP_FOLLOWS 16U  /* the loop is a follower, and is woken by being made the leader */

/* Creates the epoll set in which the leader sleeps, with the doorbell and the timerfd in it. */
int lull_leader_init(lull_engine *engine);

/*
 * These two put the source's descriptor into that set, and enable it again after it has signalled.
 * They return what epoll_ctl() does.
 */
int lull_leader_add_source(lull_source *source);
int lull_leader_enable_source(lull_source *source);

/* Whether the thread may be the leader, which it may only if it can arm every source. */
static inline bool lull_leader_is_eligible(const struct lull_context *context)
{
    return lull_context_is_progress_thread(context) ||
           !atomic_load(&context->engine->thread_must_lead);
}

/* Makes the thread the leader, and fences, if there is no leader and the thread is eligible. */
bool lull_leader_try_acquire(struct lull_context *context);

/*
 * Sets LULL_LEADER_ASLEEP and `extra_bits`. Returns false instead if the thread has been woken
 * since it became the leader, in which case it must not sleep.
 */
bool lull_leader_commit_sleep(lull_engine *engine, unsigned extra_bits);

/* Makes sure that the epoll set becomes readable no later than `until`. */
void lull_leader_set_timeout(lull_engine *engine, uint64_t now, uint64_t until);

/* Gives up the leadership and wakes the followers. For a leader that has not armed anything. */
void lull_leader_resign(lull_engine *engine);

/* Marks the sources as unarmed and resigns, unless the thread has already resigned early. */
void lull_leader_finish(struct lull_context *context);

/*
 * A follower whose wait began at `start` calls this before it sleeps. If the leader is polling a
 * source between timed sleeps, this makes those sleeps short enough for the follower.
 */
void lull_leader_follow(lull_engine *engine, uint64_t start);

/* These two wake the leader alone, or the followers too. The caller must have fenced. */
void lull_leader_wake(lull_engine *engine);
void lull_leader_wake_all(lull_engine *engine);

/* Wakes the leader and the followers, if there are any, after a pass that handled events. */
static inline void lull_leader_wake_after_events(lull_engine *engine)
{
    /* Orders the callbacks' work before the checks for sleepers, as rule 1 requires. */
    lull_fence();
    if (atomic_load(&engine->followers.count) != 0 || atomic_load(&engine->leader) != 0) {
        lull_leader_wake_all(engine);
    }
}

#endif
