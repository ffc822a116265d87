/*
 * The public calls on a source's lock.
 *
 * Under a stream of events the lock is free only for the instant between two polls, and a thread
 * that sleeps between its attempts would never get it. So after a while that thread requests a
 * handoff. A holder that finds a request leaves the lock taken and sets HANDOFF_GRANTED, and the
 * first requester to clear that bit is the next holder. A poll that handled no event does not check
 * for requests.
 */
#include "engine/source_lock.h"

#include "clock/clock.h"
#include "engine/context.h"
#include "engine/leader.h"

/* A lock that is handed off lies unused until the requester runs, so short waits request none. */
#define HANDOFF_AFTER_NS (100 * LULL_US)

/* The bits of a source's `handoff`. */
#define HANDOFF_GRANTED 1U
#define HANDOFF_REQUEST 2U /* this bit and those above it count the requests */

/* One call of lull_source_lock(). */
struct lock_wait {
    lull_source *source;
    uint64_t start; /* 0 until the first attempt has failed */
    bool has_requested;
};

/* The thread's context if the thread is inside one of this source's callbacks, or else NULL. */
static struct lull_context *context_inside(const lull_source *source)
{
    struct lull_context *context = lull_context_current();
    while (context != NULL &&
           atomic_load_explicit(&context->hazard, memory_order_relaxed) != source) {
        context = context->outer;
    }
    return context;
}

/*
 * If `locked` is true and the caller is an unserialized source's own `poll`, records that it has
 * the lock. An unlock in such a `poll` does nothing otherwise. Returns `locked`.
 */
static bool record_holder(const lull_source *source, bool locked)
{
    struct lull_context *context = locked && source->unserialized ? context_inside(source) : NULL;
    if (context != NULL) {
        context->poll_has_lock = true;
    }
    return locked;
}

bool lull_source_trylock(lull_source *source)
{
    return record_holder(source, lull_source_lock_try(source));
}

bool lull_source_lock_grant(lull_source *source)
{
    /* Pairs with cancel_request(), to order this holder's work before the next holder's. */
    unsigned handoff = atomic_load(&source->handoff);
    while (handoff != 0 &&
           !atomic_compare_exchange_weak(&source->handoff, &handoff, handoff | HANDOFF_GRANTED)) {
    }
    return handoff != 0;
}

/* Withdraws the request. Returns true if a handoff had been granted, which this thread now owns. */
static bool cancel_request(struct lock_wait *wait)
{
    lull_source *source = wait->source;
    unsigned handoff = atomic_load(&source->handoff);
    while (!atomic_compare_exchange_weak(&source->handoff, &handoff,
                                         (handoff - HANDOFF_REQUEST) & ~HANDOFF_GRANTED)) {
    }
    wait->has_requested = false;
    return record_holder(source, (handoff & HANDOFF_GRANTED) != 0);
}

static bool try_lock_or_request(void *arg)
{
    struct lock_wait *wait = arg;
    lull_source *source = wait->source;
    if (lull_source_trylock(source)) {
        return true;
    }
    if (wait->has_requested) {
        return (atomic_load(&source->handoff) & HANDOFF_GRANTED) != 0 && cancel_request(wait);
    }
    uint64_t now = lull_now();
    if (wait->start == 0) {
        wait->start = now;
    } else if (now - wait->start >= HANDOFF_AFTER_NS) {
        atomic_fetch_add(&source->handoff, HANDOFF_REQUEST);
        wait->has_requested = true;
    }
    return false;
}

int lull_source_lock(lull_source *source, uint64_t deadline)
{
    struct lock_wait wait = {.source = source};
    int result = lull_poll_until(try_lock_or_request, &wait, deadline);
    if (wait.has_requested && cancel_request(&wait)) {
        return 0;
    }
    if (result == -ETIMEDOUT) {
        return lull_set_error(result, "source \"%s\" was still locked at the deadline",
                              source->name);
    }
    return result;
}

void lull_source_request_rearm(lull_source *source)
{
    if (atomic_exchange(&source->arm_state, LULL_UNARMED) != LULL_UNARMED) {
        lull_leader_wake(source->engine);
    }
}

/*
 * A holder that may have posted work on the queue can have undone the arming of any source. A
 * holder that has only polled can have undone it only if the source is LULL_SOURCE_ARM_LAST.
 */
static inline void unlock(lull_source *source, bool held, bool only_polled)
{
    enum lull_arm_state state =
        lull_source_lock_drop(source, held && !lull_source_lock_hand_off(source));
    if (LULL_UNLIKELY(state != LULL_UNARMED) && (state == LULL_LOCK_WANTED || !only_polled ||
                                                 lull_source_has(source, LULL_SOURCE_ARM_LAST))) {
        lull_source_request_rearm(source);
    }
}

void lull_source_unlock(lull_source *source)
{
    struct lull_context *context = context_inside(source);
    if (LULL_LIKELY(context != NULL && context->pass_has_lock)) {
        context->pass_has_lock = false;
        unlock(source, true, true);
    } else if (context != NULL && source->unserialized) {
        bool held = context->poll_has_lock;
        context->poll_has_lock = false;
        unlock(source, held, !held);
    } else {
        unlock(source, true, false);
    }
    /*
     * A `poll` unlocks early so that other threads can work while it runs its handlers. If this
     * thread stayed the leader, the followers would sleep until those handlers had returned.
     */
    if (LULL_UNLIKELY(context != NULL && context->is_final_poll)) {
        context->is_final_poll = false;
        lull_leader_finish(context);
        context->resigned_early = true;
    }
}
