/* One pass. It is inline because lull_progress() and the spin in a wait both are little else. */
#ifndef LULL_ENGINE_PASS_H
#define LULL_ENGINE_PASS_H

#include "engine/seat.h"
#include "engine/watch.h"

#include <limits.h>

enum lull_pass_kind {
    LULL_PASS_CALLED,  /* by lull_progress(), at a pace that has to be found out */
    LULL_PASS_WAITING, /* one of a wait's, which looks at everything before it sleeps */
    LULL_PASS_THOROUGH /* over everything, whether it is due or not */
};

/* The parts of a pass that most passes skip. They add to the seat's count of events. */
void lull_pass_attend(struct lull_seat *seat);
void lull_pass_periodic(struct lull_seat *seat, enum lull_pass_kind kind);
void lull_pass_note_failure(struct lull_seat *seat, const char *callback, int error,
                            unsigned sentences_before);
void lull_pass_serve_watcher(struct lull_seat *seat, lull_source *source, int polled);

/* Polls a source that the seat is using, unless another thread is. */
LULL_INLINE void lull_pass_poll(struct lull_seat *seat, struct lull_entry *entry)
{
    lull_source *source = entry->source;
    if (LULL_LIKELY(!source->unserialized)) {
        if (LULL_UNLIKELY(!lull_source_take(source))) {
            lull_seat_count(&entry->counters[LULL_SOURCE_LOST_LOCKS], 1);
            return;
        }
        seat->holds_lock = true;
    }
    unsigned sentences = lull_error_count;
    int polled = source->options.poll(source, source->options.arg);
    lull_seat_count(&entry->counters[LULL_SOURCE_POLLS], 1);
    bool held = seat->holds_lock;
    seat->holds_lock = false;
    if (LULL_UNLIKELY(polled > 0)) {
        seat->handled += (unsigned)polled;
        lull_seat_count(&entry->counters[LULL_SOURCE_HITS], 1);
        if (!atomic_load_explicit(&source->hit, memory_order_relaxed)) {
            atomic_store_explicit(&source->hit, true, memory_order_relaxed);
        }
        held = held && !lull_source_hand_over(source);
    } else if (LULL_UNLIKELY(polled < 0)) {
        lull_pass_note_failure(seat, "poll", polled, sentences);
    }
    if (LULL_UNLIKELY(lull_source_give(source, held) != LULL_UNWATCHED)) {
        lull_pass_serve_watcher(seat, source, polled);
    }
}

static inline bool lull_source_may_have_work(const lull_source *source)
{
    return source->options.pending == NULL || source->options.pending(source->options.arg);
}

LULL_INLINE void lull_pass_visit(struct lull_seat *seat, struct lull_entry *entry)
{
    if (LULL_LIKELY(lull_seat_use(seat, entry->source)) &&
        lull_source_may_have_work(entry->source)) {
        lull_pass_poll(seat, entry);
    }
}

/* The same, for where speed matters less than size. */
void lull_pass_visit_rarely(struct lull_seat *seat, struct lull_entry *entry);

/* Closes the seat, tells the sleepers if anything happened, and returns the pass's result. */
LULL_INLINE int lull_pass_end(struct lull_seat *seat)
{
    lull_seat_close(seat);
    uint64_t handled = seat->handled;
    if (LULL_LIKELY(handled == 0)) {
        return 0;
    }
    seat->handled = 0;
    lull_watch_announce(seat->engine);
    if (LULL_UNLIKELY(seat->failure.error != 0)) {
        return lull_seat_report_failure(seat);
    }
    return handled < INT_MAX ? (int)handled : INT_MAX;
}

/* The rest of a pass, from `entry` on. */
LULL_INLINE int lull_pass_from(struct lull_seat *seat, struct lull_entry *entry,
                               enum lull_pass_kind kind)
{
    for (; entry != seat->usual_end; entry++) {
        lull_pass_visit(seat, entry);
    }
    if (kind == LULL_PASS_THOROUGH || LULL_UNLIKELY(--seat->countdown == 0)) {
        lull_pass_periodic(seat, kind);
    }
    return lull_pass_end(seat);
}

static inline bool lull_pass_is_ordinary(const struct lull_seat *seat)
{
    return atomic_load_explicit(&seat->engine->stamp, memory_order_relaxed) == seat->stamp;
}

LULL_INLINE int lull_pass(struct lull_seat *seat, enum lull_pass_kind kind)
{
    lull_seat_open(seat);
    if (LULL_UNLIKELY(!lull_pass_is_ordinary(seat))) {
        lull_pass_attend(seat);
    }
    return lull_pass_from(seat, seat->entries, kind);
}

int lull_pass_thorough(struct lull_seat *seat);

#endif
