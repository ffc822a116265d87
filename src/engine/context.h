/*
 * Thread contexts. A context is one thread's state in one engine: a private copy of the list of
 * sources, a hazard pointer, the timing of its passes, and its share of the sources' counters. A
 * pass writes no other memory unless it polls a source, so idle threads share no written lines.
 *
 * reclaim.h explains the hazard pointer and the fences around it.
 */
#ifndef LULL_ENGINE_CONTEXT_H
#define LULL_ENGINE_CONTEXT_H

#include "engine/reclaim.h"
#include "wait/callback.h"

/*
 * An engine's contexts, indexed by thread number. A thread reads only its own slot without the
 * mutex. When a larger table replaces this one, threads may still be reading it, so it is kept
 * until the engine is destroyed.
 */
struct lull_context_table {
    size_t count;
    struct lull_context_table *previous;
    struct lull_context *slots[];
};

/* A small number that no other living thread has. It is 0 until the thread first uses an engine. */
extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL unsigned lull_thread_number;

/* The context that this thread entered last. It is valid only while lull_in_callback() is true. */
extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_context *lull_current_context;

/* The thread's context in the innermost engine whose callbacks it is running, or NULL. */
static inline struct lull_context *lull_context_current(void)
{
    return lull_in_callback() ? lull_current_context : NULL;
}

/* The calling thread's context in the engine, or NULL if it has none yet. */
static inline struct lull_context *lull_context_find(lull_engine *engine)
{
    /* Pairs with the store in grow_table(), without which a new table could read as garbage. */
    const struct lull_context_table *table =
        atomic_load_explicit(&engine->context_table, memory_order_acquire);
    return LULL_LIKELY(lull_thread_number < table->count) ? table->slots[lull_thread_number] : NULL;
}

/* Finds or creates the calling thread's context. It fails inside the engine's own callbacks. */
int lull_context_get(lull_engine *engine, struct lull_context **out);

/*
 * Call it before destroying the engine, which its own callbacks must not do. If the thread still
 * counts as inside one of those, it has left that by longjmp() or an exception, and is taken out.
 */
void lull_context_abandon(lull_engine *engine);

int lull_contexts_init(lull_engine *engine);
void lull_contexts_free(lull_engine *engine);

/* Whether the list of sources has changed, given a value of the engine's generation. */
static inline bool lull_context_is_stale(const struct lull_context *context, uint64_t generation)
{
    return generation - context->generation >= LULL_GENERATION_INCREMENT;
}

/* Copies the list of sources again. If that fails, it keeps the old copy and saves the error. */
void lull_context_refresh(struct lull_context *context);

/* Adds to a counter that only this thread writes, so it needs no atomic read-modify-write. */
static inline void lull_context_count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

/* The engine's callbacks run only between this call and lull_context_leave(). */
static inline void lull_context_enter(struct lull_context *context)
{
    lull_current_context = context;
    lull_thread_in_callback = true;
}

/* Moves the hazard pointer to the source, and returns whether its callbacks may be called. */
static inline bool lull_context_protect(struct lull_context *context, lull_source *source)
{
    /* Pairs with is_unused() in reclaim.c: the previous source's callbacks precede its release. */
    atomic_store_explicit(&context->hazard, source, memory_order_release);
    lull_fence_light();
    unsigned disabled = atomic_load_explicit(&source->disabled, memory_order_relaxed);
    return (disabled & context->disable_mask) == 0;
}

/* Clears the hazard pointer, and releases any source that was removed while the thread used it. */
static inline void lull_context_leave(struct lull_context *context)
{
    /* Pairs with is_unused(), as the store above does. */
    atomic_store_explicit(&context->hazard, NULL, memory_order_release);
    lull_fence_light();
    uint64_t generation = atomic_load_explicit(&context->engine->generation, memory_order_relaxed);
    if (LULL_UNLIKELY(lull_context_is_stale(context, generation))) {
        /* lull_contexts_free() needs a hazard pointer if a `release` leaves by longjmp(). */
        atomic_store(&context->hazard, context->builtins[LULL_POSTS].source);
        lull_reclaim_retired(context->engine);
        atomic_store(&context->hazard, NULL);
    }
    lull_thread_in_callback = false;
}

/*
 * Code that may be running inside another engine's callback sets `outer` to lull_context_current()
 * before it enters the context, and calls this at the end. The fast paths never nest, and so are
 * spared both steps.
 */
static inline void lull_context_resume_outer(struct lull_context *context)
{
    lull_current_context = context->outer;
    lull_thread_in_callback = context->outer != NULL;
    context->outer = NULL;
}

#endif
