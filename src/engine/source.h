/* A source, and its lock. */
#ifndef LULL_ENGINE_SOURCE_H
#define LULL_ENGINE_SOURCE_H

#include "engine/private.h"
#include "sys/membarrier.h"
#include "trace/trace.h"

#include <lull/engine.h>

/* Why a thread must leave a source alone. */
#define LULL_BAR_REMOVED 1U
#define LULL_BAR_EXCLUSIVE 2U /* for all but the progress thread */

/* What the watcher needs from whoever next gives the lock back. */
enum lull_source_watch {
    LULL_UNWATCHED,
    LULL_ARMED, /* to hear if the arming may have been undone */
    LULL_WANTED /* to be woken, because it could not get the lock to arm */
};

enum {
    LULL_SOURCE_COUNTERS = LULL_SOURCE_LOST_LOCKS + 1,
    LULL_SOURCE_NAME_BYTES = 64
};

struct lull_source {
    /* Read on every pass, and seldom written. */
    LULL_OWN_LINE atomic_uint bars;
    bool unserialized;
    bool exclusive;
    lull_engine *engine;
    lull_source_options options;
    char name[LULL_SOURCE_NAME_BYTES];

    /* Written by whoever polls. */
    LULL_OWN_LINE atomic_bool locked;
    atomic_uint claims; /* on the lock, by threads that have waited long for it; see lock.c */
    _Atomic(enum lull_source_watch) watch;
    atomic_bool hit;    /* since the watcher last armed it */
    atomic_uint rearms; /* by pollers, during this watch */

    /* The watcher's own. */
    LULL_OWN_LINE bool fd_enabled;
    unsigned false_alarms;
    unsigned refusals;
    uint64_t refused_at;
    atomic_bool distrusted; /* `fd` stays readable; anyone may read this */

    /* Under the engine's mutex. */
    LULL_OWN_LINE lull_source *next;
    unsigned references; /* each seat that lists it, and one until it is released */
    uint64_t totals[LULL_SOURCE_COUNTERS];

    /* The event log's. */
    struct lull_trace_probe probe;
    char part[sizeof "source " + LULL_SOURCE_NAME_BYTES];
};

LULL_ASSERT_APART(struct lull_source, name, locked);
LULL_ASSERT_APART(struct lull_source, locked, fd_enabled);

static inline bool lull_source_has(const lull_source *source, unsigned flag)
{
    return (source->options.flags & flag) != 0;
}

static inline bool lull_source_has_fd(const lull_source *source)
{
    return source->options.arm != NULL && !lull_source_has(source, LULL_SOURCE_NOTIFIED);
}

static inline bool lull_source_take(lull_source *source)
{
    /* A thread that is going to lose finds out without taking the line from the holder. */
    return LULL_LIKELY(!atomic_load_explicit(&source->locked, memory_order_relaxed)) &&
           LULL_LIKELY(!atomic_exchange_explicit(&source->locked, true, memory_order_acquire));
}

bool lull_source_hand_to_claimant(lull_source *source);

/* By the lock's holder. Returns whether the lock has gone to a thread that had claimed it. */
static inline bool lull_source_hand_over(lull_source *source)
{
    return LULL_UNLIKELY(atomic_load_explicit(&source->claims, memory_order_relaxed) != 0) &&
           lull_source_hand_to_claimant(source);
}

/* Unlocks, if `held`, and returns what the watcher needs. */
static inline enum lull_source_watch lull_source_give(lull_source *source, bool held)
{
    if (LULL_LIKELY(held)) {
        atomic_store_explicit(&source->locked, false, memory_order_release);
    }
    /* A watcher that finds the lock taken stores LULL_WANTED, fences heavily, and tries again. */
    lull_fence_light();
    return atomic_load_explicit(&source->watch, memory_order_relaxed);
}

/* Wakes the watcher, once a watch, so that it arms the source again. */
void lull_source_disturb(lull_source *source);

/* Under the engine's mutex: drops a reference, and frees the source with the last. */
void lull_source_drop(lull_source *source);

/* Releases the retired sources that no thread is using any more. */
void lull_sources_reap(lull_engine *engine);

/* Under the engine's mutex: gives the exclusive sources to the progress thread, or back. */
void lull_sources_apply_modes(lull_engine *engine);

/* Returns once no thread but the progress thread is inside an exclusive source. */
void lull_sources_await_exclusion(lull_engine *engine);

#endif
