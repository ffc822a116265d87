/*
 * Timers. Those with a deadline are kept in a heap, and the earliest deadline is copied to the
 * engine's `next_timer`, where passes read it without the mutex.
 */
#include "engine/timer.h"

#include "clock/clock.h"
#include "engine/context.h"
#include "engine/deferral.h"
#include "engine/handle.h"
#include "engine/leader.h"

#include <stdlib.h>

struct lull_timer {
    struct lull_handle handle;
    void (*fire)(lull_timer *timer, void *arg);
    bool auto_remove; /* the caller kept no pointer to it, so the engine removes it when it is done
                       */
    /* Protected by the engine's mutex. */
    struct lull_heap_node node;
    uint64_t deadline;
    uint64_t period;
    lull_timer *next;
    lull_timer **link; /* the pointer that refers to it in the list of all timers */
};

static lull_timer *timer_of(struct lull_heap_node *node)
{
    return (lull_timer *)(void *)((char *)node - offsetof(lull_timer, node));
}

/* Returns whether the engine's earliest deadline is now sooner. The caller holds the mutex. */
static bool schedule(lull_timer *timer, uint64_t deadline)
{
    lull_engine *engine = timer->handle.engine;
    timer->deadline = deadline;
    lull_heap_remove(&engine->timers, &timer->node);
    if (deadline != LULL_FOREVER) {
        /*
         * While timers are running, a deadline in the past is queued as the present time. Otherwise
         * a callback that kept setting its timer to the past would starve the other timers.
         */
        lull_heap_insert(&engine->timers, &timer->node, lull_max(deadline, engine->timers_run_at));
    }
    const struct lull_heap_node *first = lull_heap_first(&engine->timers);
    uint64_t next = first != NULL ? first->time : LULL_FOREVER;
    uint64_t previous = atomic_load_explicit(&engine->next_timer, memory_order_relaxed);
    if (next != previous) {
        /*
         * This is seq_cst so that it precedes the check for a leader in lull_leader_wake(). Either
         * the leader sees the new deadline in arm_timers(), or this thread wakes it.
         */
        atomic_store(&engine->next_timer, next);
    }
    return next < previous;
}

/* The caller holds the mutex, and this function unlocks it. */
static void set_and_unlock(lull_timer *timer, uint64_t deadline, uint64_t period)
{
    lull_engine *engine = timer->handle.engine;
    timer->period = period;
    bool sooner = !timer->handle.removed && schedule(timer, deadline);
    pthread_mutex_unlock(&engine->mutex);
    if (sooner) {
        lull_leader_wake(engine);
    }
}

int lull_timer_add(lull_engine *engine, const lull_timer_options *options, lull_timer **out)
{
    lull_timer_options chosen;
    int result = lull_options_copy(&chosen, sizeof chosen, options, "lull_timer_options");
    if (result < 0) {
        return result;
    }
    if (chosen.fire == NULL) {
        return lull_fail(-EINVAL, "a timer needs `fire`");
    }
    lull_timer *timer = malloc(sizeof *timer);
    pthread_mutex_lock(&engine->mutex);
    if (timer == NULL || !lull_heap_reserve(&engine->timers, engine->timer_count + 1)) {
        pthread_mutex_unlock(&engine->mutex);
        free(timer);
        return lull_fail_memory();
    }
    *timer = (lull_timer){
        .handle = {.engine = engine, .release = chosen.release, .arg = chosen.arg},
        .fire = chosen.fire,
        .auto_remove = out == NULL,
        .next = engine->all_timers,
        .link = &engine->all_timers,
    };
    if (timer->next != NULL) {
        timer->next->link = &timer->next;
    }
    engine->all_timers = timer;
    engine->timer_count++;
    if (out != NULL) {
        *out = timer;
    }
    set_and_unlock(timer, chosen.deadline, chosen.period_ns);
    return 0;
}

void lull_timer_set(lull_timer *timer, uint64_t deadline, uint64_t period_ns)
{
    pthread_mutex_lock(&timer->handle.engine->mutex);
    set_and_unlock(timer, deadline, period_ns);
}

/* Takes the timer out of the heap and the list. The caller holds the mutex. */
static void detach(void *object)
{
    lull_timer *timer = object;
    schedule(timer, LULL_FOREVER);
    *timer->link = timer->next;
    if (timer->next != NULL) {
        timer->next->link = timer->link;
    }
    timer->handle.engine->timer_count--;
}

void lull_timer_remove(lull_timer *timer)
{
    lull_handle_remove(timer, detach);
}

bool lull_timers_remove_all(lull_engine *engine)
{
    bool any = engine->all_timers != NULL;
    while (engine->all_timers != NULL) {
        lull_timer_remove(engine->all_timers);
    }
    return any;
}

/* The first time after `now` that is in phase with the deadline, so missed periods fire as one. */
static uint64_t next_deadline(const lull_timer *timer, uint64_t now)
{
    if (timer->period == 0) {
        return LULL_FOREVER;
    }
    uint64_t into_period = timer->deadline != 0 ? (now - timer->deadline) % timer->period : 0;
    return lull_add_time(now - into_period, timer->period);
}

/* The caller holds the mutex, which is unlocked during the callback. */
static void run_timer(lull_timer *timer, uint64_t now)
{
    schedule(timer, next_deadline(timer, now));
    lull_handle_begin_call(&timer->handle);
    timer->fire(timer, timer->handle.arg);
    lull_deferral_record_event(lull_current_context, (uintptr_t)timer->fire);
    pthread_mutex_lock(&timer->handle.engine->mutex);
    if (timer->auto_remove && !timer->handle.removed && timer->deadline == LULL_FOREVER) {
        detach(timer);
        timer->handle.removed = true;
        timer->handle.release_deferred = true;
    }
    lull_handle_end_call(&timer->handle);
}

int lull_timers_poll(lull_source *source, void *arg)
{
    (void)source;
    lull_engine *engine = arg;
    uint64_t now = lull_now();
    int fired = 0;
    pthread_mutex_lock(&engine->mutex);
    engine->timers_run_at = now;
    /* Timers that these callbacks set are left for the next poll, so that a pass always ends. */
    uint64_t first_new = engine->timers.insertions;
    struct lull_heap_node *node = NULL;
    while ((node = lull_heap_first(&engine->timers)) != NULL && node->time <= now &&
           node->order < first_new) {
        run_timer(timer_of(node), now);
        fired++;
    }
    engine->timers_run_at = 0;
    pthread_mutex_unlock(&engine->mutex);
    return fired;
}
