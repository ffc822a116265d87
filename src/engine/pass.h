/*
 * A pass: one round of a thread over the engine's sources. It is inline because lull_progress(),
 * and each spin of a wait, consist of little else.
 */
#ifndef LULL_ENGINE_PASS_H
#define LULL_ENGINE_PASS_H

#include "engine/context.h"
#include "engine/deferral.h"
#include "engine/leader.h"
#include "engine/saved_error.h"
#include "engine/source_lock.h"

#include <limits.h>

enum lull_pass_kind {
    LULL_PASS_PROGRESS, /* made by lull_progress(), so it counts as a call into the engine */
    LULL_PASS_WAIT,     /* made by a wait between two of its spins or yields */
    LULL_PASS_FULL      /* checks everything, whether or not it is due */
};

/* Does what the engine's generation calls for, when that differs from the context's. */
void lull_pass_synchronize(struct lull_context *context);

/* The periodic check, which covers what is not polled on every pass. pass.c describes it. */
void lull_pass_periodic(struct lull_context *context, enum lull_pass_kind kind);

/* Keeps a source armed for the leader, after a poll of it that returned `polled`. */
void lull_pass_restore_arming(struct lull_context *context, lull_source *source, int polled);

static inline bool lull_source_may_have_work(const lull_source *source)
{
    return source->options.pending == NULL || source->options.pending(source->options.arg);
}

/* Polls the source if it is enabled for this thread, may have work, and can be locked. */
LULL_INLINE void lull_pass_visit_inline(struct lull_context *context,
                                        struct lull_source_entry *entry)
{
    lull_source *source = entry->source;
    if (LULL_UNLIKELY(!lull_context_protect(context, source)) ||
        !lull_source_may_have_work(source)) {
        return;
    }
    if (LULL_LIKELY(!source->unserialized)) {
        if (LULL_UNLIKELY(!lull_source_lock_try(source))) {
            lull_context_count(&entry->counters[LULL_SOURCE_LOST_LOCKS], 1);
            return;
        }
        context->pass_has_lock = true;
    }
    unsigned error_count = lull_error_count;
    int polled = source->options.poll(source, source->options.arg);
    lull_context_count(&entry->counters[LULL_SOURCE_POLLS], 1);
    /* The callback may have unlocked the source itself. */
    bool held = context->pass_has_lock;
    context->pass_has_lock = false;
    if (LULL_UNLIKELY(polled > 0)) {
        context->handled += (unsigned)polled;
        lull_context_count(&entry->counters[LULL_SOURCE_HITS], 1);
        if (!atomic_load_explicit(&source->had_event, memory_order_relaxed)) {
            atomic_store_explicit(&source->had_event, true, memory_order_relaxed);
        }
        if (!source->is_builtin) {
            lull_deferral_record_event(context, (uintptr_t)source);
        }
        held = held && !lull_source_lock_hand_off(source);
    } else if (LULL_UNLIKELY(polled < 0)) {
        lull_saved_error_record_callback(context, "poll", polled, error_count);
    }
    if (LULL_UNLIKELY(lull_source_lock_drop(source, held) != LULL_UNARMED)) {
        lull_pass_restore_arming(context, source, polled);
    }
}

/* The same out of line, for all but the loop over the normal sources. */
void lull_pass_visit(struct lull_context *context, struct lull_source_entry *entry);

/*
 * Leaves the context, and wakes the sleeping threads if anything happened. Returns the pass's
 * result, which is the number of events that it handled, or its first error.
 */
LULL_INLINE int lull_pass_end(struct lull_context *context)
{
    lull_context_leave(context);
    uint64_t handled = context->handled;
    if (LULL_LIKELY(handled == 0)) {
        return 0;
    }
    context->handled = 0;
    lull_leader_wake_after_events(context->engine);
    if (LULL_UNLIKELY(context->had_rare_event)) {
        context->had_rare_event = false;
        lull_eventcount_notify(&context->engine->deferral.eventcount);
    }
    if (LULL_UNLIKELY(context->error.code != 0)) {
        return lull_saved_error_report(&context->error);
    }
    return handled < INT_MAX ? (int)handled : INT_MAX;
}

/* Runs a pass on a thread that is outside all callbacks, and returns its result. */
LULL_INLINE int lull_pass(struct lull_context *context, enum lull_pass_kind kind)
{
    lull_context_enter(context);
    uint64_t generation = atomic_load_explicit(&context->engine->generation, memory_order_relaxed);
    if (LULL_UNLIKELY(generation != context->generation)) {
        lull_pass_synchronize(context);
    }
    for (struct lull_source_entry *entry = context->entries; entry != context->low_priority;
         entry++) {
        lull_pass_visit_inline(context, entry);
    }
    if (kind == LULL_PASS_FULL || LULL_UNLIKELY(--context->countdown == 0)) {
        lull_pass_periodic(context, kind);
    }
    return lull_pass_end(context);
}

/* The same out of line. The thread may be inside another engine's callback. */
int lull_pass_nestable(struct lull_context *context, enum lull_pass_kind kind);

#endif
