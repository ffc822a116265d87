#include "engine/pass.h"

#include "clock/clock.h"
#include "clock/rate.h"

#include <string.h>

enum {
    PASSES_PER_LOOK = 8,
    /* While all that could come due is a distant timer, so many looks in a row skip the clock. */
    BLIND_LOOKS = 3,
    /* A counter that has stopped delays timers and descriptors by this many looks, and no more. */
    MOST_UNCHECKED_LOOKS = 256,
    /* Past this many, arming on the watcher's behalf costs more than waking it to stand aside. */
    MOST_REARMS = 16,
    /* A busy loop asks this often whether the seldom sources are due. */
    LOOKS_PER_SELDOM_CHECK = 16,
    /* They are due after so many times the gap of a sparse caller, which makes 50 ms. */
    SPARSE_GAPS_PER_SELDOM_POLL = 5000
};

/* Ticks are trusted for this long, so that an error in their rate never adds up. */
#define MOST_QUIET_NS LULL_MS
#define DISTANT_NS LULL_SECOND

void lull_pass_visit_rarely(struct lull_seat *seat, struct lull_entry *entry)
{
    lull_pass_visit(seat, entry);
}

void lull_pass_note_failure(struct lull_seat *seat, const char *callback, int error,
                            unsigned sentences_before)
{
    if (lull_error_count == sentences_before) {
        const lull_source *source = atomic_load_explicit(&seat->using, memory_order_relaxed);
        lull_set_error(error, "`%s` of source \"%s\" failed: %s", callback, source->name,
                       strerror(error > INT_MIN ? -error : 0));
    }
    lull_seat_note_failure(seat, error);
}

/* Returns whether the source is armed, or another thread has taken on that duty with the lock. */
static bool rearm(lull_source *source)
{
    bool held = !source->unserialized;
    if (held && !lull_source_take(source)) {
        return true;
    }
    int armed = source->options.arm(source->options.arg);
    return lull_source_give(source, held) != LULL_WANTED && armed == 0;
}

void lull_pass_serve_watcher(struct lull_seat *seat, lull_source *source, int polled)
{
    if (atomic_load_explicit(&source->watch, memory_order_relaxed) == LULL_ARMED) {
        if (!lull_source_has(source, LULL_SOURCE_ARM_LAST)) {
            return;
        }
        /* Were every idle poll to wake the watcher, idle waiters would wake each other for ever. */
        if (polled == 0 && lull_seat_use(seat, source) &&
            atomic_fetch_add_explicit(&source->rearms, 1, memory_order_relaxed) < MOST_REARMS &&
            rearm(source)) {
            return;
        }
    }
    lull_source_disturb(source);
}

void lull_pass_attend(struct lull_seat *seat)
{
    uint64_t stamp = atomic_load(&seat->engine->stamp);
    if ((stamp & LULL_STAMP_FAULT) != 0 && !lull_seat_is_progress_thread(seat)) {
        seat->handled += lull_engine_collect_fault(seat->engine, &seat->failure);
    }
    if (stamp - seat->stamp >= LULL_STAMP_STEP) {
        lull_seat_refresh(seat);
    }
    if ((stamp & LULL_STAMP_POSTS) != 0) {
        lull_pass_visit_rarely(seat, &seat->builtins[LULL_POSTS]);
    }
    if ((stamp & LULL_STAMP_HOT) != 0) {
        lull_pass_visit_rarely(seat, &seat->builtins[LULL_DESCRIPTORS]);
    }
}

/*
 * Decides how many passes go by before the next look. One slow stretch may have been a preemption,
 * so a single quick call undoes it; after two, it takes a whole run of quick calls, so that a
 * caller who comes in short bursts still sees everything.
 */
static void keep_pace(struct lull_seat *seat, uint64_t ticks)
{
    uint64_t passes = seat->sparse_credit > 0 ? 1 : PASSES_PER_LOOK;
    /* Unsigned, so a counter that has gone back reads as a long gap. */
    bool sparse = ticks - seat->look_ticks >= passes * seat->engine->sparse_ticks;
    if (sparse) {
        seat->sparse_credit = seat->sparse_credit > 0 || seat->was_sparse ? PASSES_PER_LOOK : 1;
    } else if (seat->sparse_credit > 0) {
        seat->sparse_credit--;
    }
    if (passes > 1) {
        seat->was_sparse = sparse;
    }
    seat->look_ticks = ticks;
    seat->countdown = seat->sparse_credit > 0 ? 1 : PASSES_PER_LOOK;
}

/* Timers are judged by the monotonic clock; ticks only say when it is worth reading. */
static void check_time(struct lull_seat *seat, uint64_t now, bool everything)
{
    lull_engine *engine = seat->engine;
    if (atomic_load_explicit(&engine->next_timer, memory_order_relaxed) <= now) {
        lull_pass_visit_rarely(seat, &seat->builtins[LULL_TIMERS]);
    }
    seat->seen_timer = atomic_load_explicit(&engine->next_timer, memory_order_relaxed);
    seat->distant_timer = seat->seen_timer > now + DISTANT_NS ? seat->seen_timer : LULL_FOREVER;
    uint64_t due = lull_min(seat->seen_timer, now + MOST_QUIET_NS);
    if (everything || now >= seat->descriptors_due) {
        if (atomic_load_explicit(&engine->descriptor_count, memory_order_relaxed) != 0) {
            lull_pass_visit_rarely(seat, &seat->builtins[LULL_DESCRIPTORS]);
        }
        seat->descriptors_due = lull_add_time(now, engine->descriptor_interval_ns);
    }
    due = lull_min(due, seat->descriptors_due);
    seat->quiet_ticks = due > now ? lull_ns_to_ticks(due - now) : 0;
    seat->unchecked_looks = 0;
}

static bool has_timed_work(lull_engine *engine)
{
    return atomic_load_explicit(&engine->next_timer, memory_order_relaxed) != LULL_FOREVER ||
           atomic_load_explicit(&engine->descriptor_count, memory_order_relaxed) != 0;
}

/* Whether a timer or the descriptors may be due. It counts the look. */
static bool may_be_due(struct lull_seat *seat, uint64_t ticks)
{
    return ticks - seat->check_ticks >= seat->quiet_ticks ||
           atomic_load_explicit(&seat->engine->next_timer, memory_order_relaxed) !=
               seat->seen_timer ||
           ++seat->unchecked_looks >= MOST_UNCHECKED_LOOKS;
}

static LULL_OUT_OF_LINE void visit_seldom_sources(struct lull_seat *seat, uint64_t ticks)
{
    if (ticks - seat->seldom_ticks < SPARSE_GAPS_PER_SELDOM_POLL * seat->engine->sparse_ticks) {
        return;
    }
    seat->seldom_ticks = ticks;
    for (struct lull_entry *entry = seat->usual_end; entry != seat->end; entry++) {
        if (lull_source_has(entry->source, LULL_SOURCE_INFREQUENT)) {
            lull_pass_visit_rarely(seat, entry);
        }
    }
}

static LULL_OUT_OF_LINE void look_around(struct lull_seat *seat, enum lull_pass_kind kind,
                                         uint64_t ticks)
{
    lull_engine *engine = seat->engine;
    bool everything = kind == LULL_PASS_THOROUGH || seat->sparse_credit > 0;
    if (kind != LULL_PASS_THOROUGH) {
        keep_pace(seat, ticks);
    }
    for (struct lull_entry *entry = seat->usual_end; entry != seat->end; entry++) {
        if (lull_source_has(entry->source, LULL_SOURCE_INFREQUENT)) {
            visit_seldom_sources(seat, ticks);
        } else {
            lull_pass_visit_rarely(seat, entry);
        }
    }
    if (!has_timed_work(engine)) {
        return;
    }
    if (everything || may_be_due(seat, ticks)) {
        seat->check_ticks = ticks;
        check_time(seat, engine->ticks_are_ns ? ticks : lull_now(), everything);
    }
}

static LULL_OUT_OF_LINE void read_clock(struct lull_seat *seat, enum lull_pass_kind kind,
                                        bool usual)
{
    uint64_t ticks = lull_ticks();
    /* A busy loop with nothing due comes to what look_around() would, in a third of the time. */
    if (LULL_LIKELY(usual && ticks - seat->look_ticks < seat->engine->sparse_ticks &&
                    (!has_timed_work(seat->engine) || !may_be_due(seat, ticks)))) {
        seat->was_sparse = false;
        seat->look_ticks = ticks;
        seat->countdown = PASSES_PER_LOOK;
        seat->blind_looks = BLIND_LOOKS;
        return;
    }
    seat->blind_looks = 0;
    look_around(seat, kind, ticks);
}

void lull_pass_periodic(struct lull_seat *seat, enum lull_pass_kind kind)
{
    lull_engine *engine = seat->engine;
    if (kind == LULL_PASS_CALLED) {
        lull_seat_count(&seat->calls, seat->sparse_credit > 0 ? 1 : PASSES_PER_LOOK);
    }
    if (seat->usual_end != seat->end && ++seat->looks % LOOKS_PER_SELDOM_CHECK == 0) {
        visit_seldom_sources(seat, lull_ticks());
    }
    bool usual = kind != LULL_PASS_THOROUGH && seat->sparse_credit == 0 && !seat->has_low_priority;
    uint64_t next_timer = atomic_load_explicit(&engine->next_timer, memory_order_relaxed);
    if (usual && atomic_load_explicit(&engine->descriptor_count, memory_order_relaxed) == 0 &&
        (next_timer == LULL_FOREVER || next_timer == seat->distant_timer) &&
        (seat->blind_looks > 0 || (kind == LULL_PASS_WAITING && next_timer == LULL_FOREVER))) {
        seat->blind_looks -= seat->blind_looks > 0;
        seat->countdown = PASSES_PER_LOOK;
        return;
    }
    read_clock(seat, kind, usual);
}

static int pass_maybe_nested(struct lull_seat *seat, enum lull_pass_kind kind)
{
    seat->outer = lull_seat_innermost();
    int result = lull_pass(seat, kind);
    lull_seat_resume_outer(seat);
    return result;
}

int lull_pass_thorough(struct lull_seat *seat)
{
    return pass_maybe_nested(seat, LULL_PASS_THOROUGH);
}

static LULL_OUT_OF_LINE int progress_in_any_case(lull_engine *engine)
{
    struct lull_seat *seat = NULL;
    int result = lull_seat_take(engine, &seat);
    return result < 0 ? result : pass_maybe_nested(seat, LULL_PASS_CALLED);
}

static LULL_OUT_OF_LINE int progress_with_polls(struct lull_seat *seat)
{
    lull_seat_open(seat);
    return lull_pass_from(seat, seat->entries, LULL_PASS_CALLED);
}

static LULL_OUT_OF_LINE int poll_and_go_on(struct lull_seat *seat, struct lull_entry *entry)
{
    lull_pass_poll(seat, entry);
    return lull_pass_from(seat, entry + 1, LULL_PASS_CALLED);
}

static LULL_OUT_OF_LINE int look_and_end(struct lull_seat *seat)
{
    lull_pass_periodic(seat, LULL_PASS_CALLED);
    return lull_pass_end(seat);
}

/* lull_pass(), cut so that a pass which finds nothing to do has few registers to save. */
static LULL_OUT_OF_LINE int progress_with_looks(struct lull_seat *seat)
{
    lull_seat_open(seat);
    for (struct lull_entry *entry = seat->entries; entry != seat->usual_end; entry++) {
        if (LULL_UNLIKELY(!lull_seat_use(seat, entry->source))) {
            continue;
        }
        const lull_source_options *options = &entry->source->options;
        if (LULL_UNLIKELY(options->pending(options->arg))) {
            return poll_and_go_on(seat, entry);
        }
    }
    if (LULL_UNLIKELY(--seat->countdown == 0)) {
        return look_and_end(seat);
    }
    lull_seat_close(seat);
    return 0;
}

int lull_progress(lull_engine *engine)
{
    struct lull_seat *seat = lull_seat_find(engine);
    if (LULL_UNLIKELY(seat == NULL ||
                      atomic_load_explicit(&engine->stamp, memory_order_relaxed) != seat->stamp)) {
        return progress_in_any_case(engine);
    }
    return seat->polls_blindly ? progress_with_polls(seat) : progress_with_looks(seat);
}
