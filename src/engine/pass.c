/*
 * lull_progress(), and the parts of a pass that most passes skip.
 *
 * Every 8th pass of a thread makes the periodic check. That polls the low-priority sources, and
 * finds out whether timers, descriptors or infrequent sources are due. Reading a clock costs about
 * as much as a whole idle pass, so the check avoids it in two ways:
 *
 * - It reads the tick counter, and goes on to the slower monotonic clock only when the ticks
 *   suggest that something is due. The monotonic clock alone decides whether a timer fires. Without
 *   this, an idle pass with a descriptor takes about 20% longer.
 * - While nothing but a distant timer can become due, it reads the ticks only one time in four.
 *   Without this, an idle pass takes 5 to 15% longer, or 25% with the fallback clock.
 *
 * A thread that calls rarely would take too long to reach its 8th pass. So when the ticks show that
 * its calls are far apart, it goes into sparse mode, in which each of its passes checks everything.
 */
#include "engine/pass.h"

#include "clock/clock.h"
#include "clock/rate.h"

enum {
    PASSES_PER_CHECK = 8,
    /* While only a distant timer can become due, one periodic check in so many reads the ticks. */
    CHECKS_PER_TICK_READ = 4,
    /* If the tick counter stops, timers and descriptors are late by at most this many checks. */
    MAX_CHECKS_PER_CLOCK_READ = 256,
    /*
     * Pollers arm a source on the leader's behalf this many times for each of its sleeps. After
     * that it is cheaper to wake the leader, which will see the pollers and go on standby.
     */
    MAX_REARMS = 16
};

/* The monotonic clock is read at least this often, so that an error in the tick rate stays small.
 */
#define MAX_CLOCK_INTERVAL_NS LULL_MS

/* A timer is distant if it is this far away. <lull/engine.h> allows it to be checked less often. */
#define DISTANT_TIMER_NS LULL_SECOND

#define INFREQUENT_INTERVAL_NS (50 * LULL_MS)

void lull_pass_visit(struct lull_context *context, struct lull_source_entry *entry)
{
    lull_pass_visit_inline(context, entry);
}

static void visit_range(struct lull_context *context, struct lull_source_entry *entry,
                        const struct lull_source_entry *end)
{
    for (; entry != end; entry++) {
        lull_pass_visit(context, entry);
    }
}

/*
 * Arms the source on the leader's behalf. Returns true if that succeeded, or if another thread
 * holds the lock, since that thread will then restore the arming when it unlocks.
 */
static bool rearm(lull_source *source)
{
    bool held = !source->unserialized;
    if (held && !lull_source_lock_try(source)) {
        return true;
    }
    int armed = source->options.arm(source->options.arg);
    return lull_source_lock_drop(source, held) != LULL_LOCK_WANTED && armed == 0;
}

void lull_pass_restore_arming(struct lull_context *context, lull_source *source, int polled)
{
    if (atomic_load_explicit(&source->arm_state, memory_order_relaxed) == LULL_ARMED) {
        if (!lull_source_has(source, LULL_SOURCE_ARM_LAST)) {
            return;
        }
        /*
         * After a poll that found nothing, this thread arms the source itself. If every such poll
         * woke the leader, two idle waiters would keep waking each other for ever.
         */
        if (polled == 0 && lull_context_protect(context, source) &&
            atomic_fetch_add_explicit(&source->rearms, 1, memory_order_relaxed) < MAX_REARMS &&
            rearm(source)) {
            return;
        }
    }
    lull_source_request_rearm(source);
}

void lull_pass_synchronize(struct lull_context *context)
{
    uint64_t generation = atomic_load(&context->engine->generation);
    if ((generation & LULL_GENERATION_ERROR) != 0 && !lull_context_is_progress_thread(context)) {
        context->handled += lull_saved_error_collect(context->engine, &context->error);
    }
    if (lull_context_is_stale(context, generation)) {
        lull_context_refresh(context);
    }
    if ((generation & LULL_GENERATION_POSTS) != 0) {
        lull_pass_visit(context, &context->builtins[LULL_POSTS]);
    }
    if ((generation & LULL_GENERATION_HOT) != 0) {
        lull_pass_visit(context, &context->builtins[LULL_DESCRIPTORS]);
    }
}

static uint64_t next_timer(const lull_engine *engine)
{
    return atomic_load_explicit(&engine->next_timer, memory_order_relaxed);
}

static bool has_descriptors(const lull_engine *engine)
{
    return atomic_load_explicit(&engine->descriptor_count, memory_order_relaxed) != 0;
}

/*
 * Reads the monotonic clock, polls whatever is due by it, and works out how many ticks may go by
 * before the next reading. With `check_all`, the descriptors are polled even if they are not due.
 */
static LULL_OUT_OF_LINE void poll_due_work(struct lull_context *context, bool check_all)
{
    lull_engine *engine = context->engine;
    uint64_t now = lull_clock_uses_counter() ? lull_now() : context->last_ticks;
    if (next_timer(engine) <= now) {
        lull_pass_visit(context, &context->builtins[LULL_TIMERS]);
    }
    if (check_all || now >= context->descriptors_due) {
        if (has_descriptors(engine)) {
            lull_pass_visit(context, &context->builtins[LULL_DESCRIPTORS]);
        }
        context->descriptors_due = lull_add_time(now, engine->descriptor_interval_ns);
    }
    if (now >= context->infrequent_due) {
        visit_range(context, context->infrequent, context->end);
        context->infrequent_due = now + INFREQUENT_INTERVAL_NS;
    }
    context->seen_timer = next_timer(engine);
    context->timer_is_distant = context->seen_timer > now + DISTANT_TIMER_NS;
    uint64_t due = lull_min(context->seen_timer, context->descriptors_due);
    context->ticks_left =
        due > now ? lull_ns_to_ticks(lull_min(due - now, MAX_CLOCK_INTERVAL_NS)) : 0;
    context->checks = 0;
}

/* The number of passes from one periodic check to the next. */
static unsigned check_interval(const struct lull_context *context)
{
    return context->sparse_calls > 0 ? 1 : PASSES_PER_CHECK;
}

/* The periodic check, when it has to read the ticks. */
static LULL_OUT_OF_LINE void check_ticks(struct lull_context *context, enum lull_pass_kind kind)
{
    lull_engine *engine = context->engine;
    bool check_all = kind == LULL_PASS_FULL || context->sparse_calls > 0;
    uint64_t ticks = lull_ticks();
    /* The difference is unsigned, so a counter that has gone backwards looks like a long gap. */
    uint64_t elapsed = ticks - context->last_ticks;
    context->last_ticks = ticks;

    /* Only a whole run of quick calls ends sparse mode, so that short bursts of calls do not. */
    if (elapsed >= check_interval(context) * engine->sparse_gap_ticks) {
        context->sparse_calls = PASSES_PER_CHECK;
    } else if (context->sparse_calls > 0) {
        context->sparse_calls--;
    }
    context->countdown = check_interval(context);

    visit_range(context, context->low_priority, context->infrequent);
    if (elapsed >= context->ticks_left || next_timer(engine) != context->seen_timer ||
        context->checks >= MAX_CHECKS_PER_CLOCK_READ ||
        (check_all && (context->seen_timer != LULL_FOREVER || has_descriptors(engine)))) {
        poll_due_work(context, check_all);
    } else {
        context->ticks_left -= elapsed;
    }
}

void lull_pass_periodic(struct lull_context *context, enum lull_pass_kind kind)
{
    lull_engine *engine = context->engine;
    if (kind == LULL_PASS_PROGRESS) {
        lull_context_count(&context->calls, check_interval(context));
    }
    context->checks++;
    bool nothing_soon = !has_descriptors(engine) && context->low_priority == context->infrequent &&
                        context->timer_is_distant && next_timer(engine) == context->seen_timer;
    if (nothing_soon && kind != LULL_PASS_FULL && context->sparse_calls == 0 &&
        context->checks % CHECKS_PER_TICK_READ != 0) {
        context->countdown = PASSES_PER_CHECK;
    } else {
        check_ticks(context, kind);
    }
}

int lull_pass_nestable(struct lull_context *context, enum lull_pass_kind kind)
{
    context->outer = lull_context_current();
    int result = lull_pass(context, kind);
    lull_context_resume_outer(context);
    return result;
}

/* lull_progress() for a thread's first call, and for a call from inside a callback. */
static LULL_OUT_OF_LINE int progress_slow_path(lull_engine *engine)
{
    struct lull_context *context = NULL;
    int result = lull_context_get(engine, &context);
    return result < 0 ? result : lull_pass_nestable(context, LULL_PASS_PROGRESS);
}

int lull_progress(lull_engine *engine)
{
    struct lull_context *context = lull_context_find(engine);
    if (LULL_UNLIKELY(context == NULL || lull_in_callback())) {
        return progress_slow_path(engine);
    }
    return lull_pass(context, LULL_PASS_PROGRESS);
}
