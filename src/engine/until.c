/* Waiting on an engine. engine/watch.h says why no wake-up is lost. */
#include "clock/clock.h"
#include "engine/arm.h"
#include "engine/pass.h"
#include "engine/private.h"
#include "trace/counters.h"

/*
 * A long waiter stands aside while other threads call the engine at least this often, times the
 * number of long waiters, since waking those is what slows the calls. The others handle the events
 * anyway, and would otherwise have to wake it after each one, or lose events to it.
 */
#define DENSE_CALL_NS (50 * LULL_US)
#define LONG_WAIT_NS LULL_MS
#define MOST_ASIDE_NS LULL_MS
enum {
    LEAST_DENSE_CALLS = 4,
    HITS_PER_CENSUS = 16
};

#define QUICK_HITS_NS (20 * LULL_US)
enum {
    QUICK_HITS = 8
};

/* A pass that handles this many is behind its stream, and has no need to let more gather. */
enum {
    AMPLE_EVENTS = 32
};

struct wait {
    struct lull_wait waiter;
    struct lull_seat *seat;
    const struct lull_wait_ops *ops;
    bool done;
    unsigned hits;        /* passes that handled events since the last census */
    uint64_t census_time; /* when other threads' calls were last counted; 0 if never */
    uint64_t census_calls;
    uint64_t first_census_time;
    unsigned unclocked_hits; /* to go before the deadline is checked again */
    uint64_t clocked_at;
};

static enum lull_peer locate_peer(void *arg, int cpu)
{
    struct wait *wait = arg;
    if (wait->ops->locate != NULL) {
        return wait->ops->locate(wait->ops->arg, cpu);
    }
    struct lull_seat *seat = wait->seat;
    enum lull_peer peer = LULL_PEER_UNKNOWN;
    if (!seat->has_locators) {
        return peer;
    }
    lull_seat_open(seat);
    for (struct lull_entry *entry = seat->entries; entry != seat->end && peer != LULL_PEER_HERE;
         entry++) {
        const lull_source_options *options = &entry->source->options;
        if (options->peer_cpu != NULL && lull_seat_use(seat, entry->source)) {
            int peer_cpu = options->peer_cpu(options->arg);
            peer = peer_cpu >= 0 ? lull_peer_on(peer_cpu, cpu) : peer;
        }
    }
    lull_seat_close(seat);
    return peer;
}

static bool is_ready(struct wait *wait)
{
    wait->done = wait->ops->ready(wait->ops->arg);
    return wait->done;
}

/*
 * To the progress thread, a wait that keeps handling events is as good as a stream of calls. Other
 * waiters have conditions of their own that those events may be for, so they do not count it.
 */
static uint64_t count_others_calls(const struct lull_seat *self, bool with_hits)
{
    struct lull_seat_table *table = lull_seat_table(self->engine);
    uint64_t calls = 0;
    for (size_t number = 0; number < table->count; number++) {
        struct lull_seat *seat = lull_seat_at(table, number);
        if (seat != NULL && seat != self) {
            calls += atomic_load_explicit(&seat->calls, memory_order_relaxed);
            calls += with_hits ? atomic_load_explicit(&seat->waited_hits, memory_order_relaxed) : 0;
        }
    }
    return calls;
}

static bool should_stand_aside(struct wait *wait, uint64_t now)
{
    struct lull_seat *seat = wait->seat;
    bool is_thread = lull_seat_is_progress_thread(seat);
    wait->hits = 0;
    if (!atomic_load(&seat->engine->shared) ||
        (is_thread && atomic_load(&seat->engine->thread_watches))) {
        return false;
    }
    uint64_t calls = count_others_calls(seat, is_thread);
    uint64_t new_calls = calls - wait->census_calls;
    uint64_t dense_ns = DENSE_CALL_NS * lull_max(atomic_load(&seat->engine->long_waiters), 1);
    bool dense = wait->census_time != 0 && new_calls >= (now - wait->census_time) / dense_ns;
    if (dense && new_calls < LEAST_DENSE_CALLS) {
        /* Too soon to tell, so the count goes on. */
        return false;
    }
    if (wait->census_time == 0) {
        wait->first_census_time = now;
        atomic_fetch_add(&seat->engine->long_waiters, 1);
    }
    wait->census_time = now;
    wait->census_calls = calls;
    return dense && (is_thread || now - wait->first_census_time >= LONG_WAIT_NS);
}

/* Naps for as long as the others stay busy, and polls nothing meanwhile. */
static void stand_aside(struct wait *wait)
{
    struct lull_wait *waiter = &wait->waiter;
    struct lull_eventcount *nappers = &wait->seat->engine->nappers;
    do {
        uint64_t nap = lull_policy_timed_sleep(waiter->now - wait->first_census_time);
        nap = lull_min(lull_max(nap, LEAST_DENSE_CALLS * DENSE_CALL_NS), MOST_ASIDE_NS);
        uint32_t ticket = lull_eventcount_enter(nappers);
        if (!is_ready(wait)) {
            lull_wait_sleep_on(waiter, nappers, ticket,
                               lull_min(waiter->options.deadline, waiter->now + nap));
        }
        lull_eventcount_leave(nappers);
    } while (!wait->done && waiter->now < waiter->options.deadline &&
             should_stand_aside(wait, waiter->now));
}

static bool may_follow(const struct lull_seat *seat)
{
    bool covered =
        (atomic_load(&seat->engine->watch) & LULL_WATCH_HELD) != 0 || !lull_watch_is_allowed(seat);
    bool fault = (atomic_load(&seat->engine->stamp) & LULL_STAMP_FAULT) != 0;
    return covered && (!fault || lull_seat_is_progress_thread(seat));
}

/* Sleeps as the holder of the watch, and gives it up. Returns as a pass does. */
static int keep_watch(struct wait *wait)
{
    struct lull_seat *seat = wait->seat;
    struct lull_wait *waiter = &wait->waiter;
    uint64_t start = waiter->now;
    uint64_t until = waiter->options.deadline;
    int result = lull_arm_sources(seat, start, waiter->start, &until);
    if (result == 0 && until > start && lull_watch_settle(seat->engine, 0)) {
        start = lull_wait_read_clock(waiter);
        until = lull_wait_descriptor_deadline(waiter, until);
        lull_watch_set_alarm(seat->engine, start, until);
        lull_count(LULL_COUNTER_SLEEPS, 1);
        lull_arm_collect(seat, true);
        lull_wait_record_sleep(waiter);
        lull_wake_calibrate_end(start, until, waiter->now);
        lull_wake_measure(&seat->engine->bell_note, start, waiter->now);
    }
    lull_arm_finish(seat);
    return result;
}

/* The last look at `ready` is a follower's, since `ready` may block and the watcher must not. */
static int follow_or_watch(struct wait *wait)
{
    struct lull_seat *seat = wait->seat;
    lull_engine *engine = seat->engine;
    uint32_t ticket = lull_eventcount_enter(&engine->followers);
    unsigned watches = atomic_load(&engine->watches_ended);
    if (wait->ops->prepare != NULL) {
        wait->ops->prepare(wait->ops->arg);
    }
    bool watching = !is_ready(wait) && lull_watch_take(seat);
    if (!watching && !wait->done && may_follow(seat)) {
        lull_watch_follow(engine, wait->waiter.start);
        lull_wait_sleep_on(&wait->waiter, &engine->followers, ticket,
                           wait->waiter.options.deadline);
    }
    /* A wake may have come since the look, or a signal that an earlier watcher collected. */
    bool outdated = atomic_load(&engine->followers.word) != ticket ||
                    atomic_load(&engine->watches_ended) != watches;
    lull_eventcount_leave(&engine->followers);
    if (watching && (outdated || !lull_watch_is_allowed(seat))) {
        lull_watch_give_up(engine);
        return 0;
    }
    return watching ? keep_watch(wait) : 0;
}

/* Sleeps in one of the three ways, then looks at everything; returns as a pass does. */
static LULL_OUT_OF_LINE int park(struct wait *wait)
{
    int result = 0;
    if (should_stand_aside(wait, wait->waiter.now)) {
        stand_aside(wait);
    } else {
        result = follow_or_watch(wait);
    }
    return result != 0 || wait->done ? result : lull_pass_thorough(wait->seat);
}

/* A waiter that keeps winning events never parks, so it asks here whether it is in the way. */
static LULL_OUT_OF_LINE void reconsider(struct wait *wait)
{
    wait->hits = 0;
    if (!atomic_load(&wait->seat->engine->shared) || wait->waiter.stage != LULL_STAGE_FRESH) {
        return;
    }
    if (should_stand_aside(wait, lull_wait_read_clock(&wait->waiter))) {
        stand_aside(wait);
    }
}

static int try_once(struct lull_seat *seat, const struct lull_wait_ops *ops)
{
    int result = lull_pass_thorough(seat);
    if (result < 0) {
        return result;
    }
    return ops->ready(ops->arg) ? 0 : lull_fail_timeout();
}

/* One pass, or a park and a pass; then `ready`. Returns 0 or a negative errno. */
LULL_INLINE int take_turn(struct wait *wait, bool parking)
{
    int result = parking ? park(wait) : lull_pass(wait->seat, LULL_PASS_WAITING);
    if (result > 0) {
        /* More is likely to follow, so the policy starts again. */
        lull_wait_end(&wait->waiter);
        wait->hits++;
        lull_seat_count(&wait->seat->waited_hits, 1);
    }
    if (result >= 0 && !wait->done) {
        is_ready(wait);
    }
    return result;
}

/* While events keep coming. It reads the clock on every 8th pass if passes are quick. */
static bool is_past_deadline(struct wait *wait)
{
    if (wait->waiter.options.deadline == LULL_FOREVER) {
        return false;
    }
    if (wait->unclocked_hits > 0) {
        wait->unclocked_hits--;
        return false;
    }
    uint64_t now = lull_now();
    wait->unclocked_hits = now - wait->clocked_at < QUICK_HITS_NS ? QUICK_HITS - 1 : 0;
    wait->clocked_at = now;
    return now >= wait->waiter.options.deadline;
}

static int keep_waiting(struct wait *wait)
{
    bool parking = false;
    for (;;) {
        int result = take_turn(wait, parking);
        parking = false;
        if (result == 0 && !wait->done && LULL_UNLIKELY(wait->hits >= HITS_PER_CENSUS)) {
            reconsider(wait);
        }
        if (result < 0 || wait->done) {
            return result < 0 ? result : 0;
        }
        if (result > 0) {
            if (is_past_deadline(wait)) {
                return is_ready(wait) ? 0 : lull_fail_timeout();
            }
            if (result > 1 && result < AMPLE_EVENTS) {
                lull_wait_for_batch();
            }
            continue;
        }
        enum lull_step step = lull_wait_step(&wait->waiter);
        if (step == LULL_STEP_TIMEOUT) {
            return try_once(wait->seat, wait->ops);
        }
        parking = step == LULL_STEP_SLEEP;
    }
}

int lull_progress_until_ops(lull_engine *engine, const struct lull_wait_ops *ops, uint64_t deadline)
{
    struct lull_seat *seat = lull_seat_find(engine);
    if (LULL_UNLIKELY(seat == NULL)) {
        int result =
            lull_would_deadlock(deadline) ? lull_fail_in_callback() : lull_seat_take(engine, &seat);
        if (result < 0) {
            return result;
        }
    }
    struct wait wait;
    lull_wait_begin(&wait.waiter,
                    (struct lull_wait_options){.deadline = deadline,
                                               .site = (uintptr_t)engine ^ (uintptr_t)ops->ready,
                                               .locate = locate_peer,
                                               .locate_arg = &wait,
                                               .is_remote = seat->has_distant});
    if (ops->ready(ops->arg)) {
        return 0;
    }
    lull_seat_count(&seat->calls, 1);
    if (deadline == 0) {
        return try_once(seat, ops);
    }
    wait.seat = seat;
    wait.ops = ops;
    wait.done = false;
    wait.hits = 0;
    wait.census_time = 0;
    wait.census_calls = 0;
    wait.unclocked_hits = 0;
    wait.clocked_at = 0;
    int result = keep_waiting(&wait);
    if (LULL_UNLIKELY(wait.census_time != 0)) {
        atomic_fetch_sub(&engine->long_waiters, 1);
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
    const struct lull_wait_ops ops = {.ready = ready, .arg = arg};
    return lull_progress_until_ops(engine, &ops, deadline);
}
