/* Numbering threads, creating their contexts, and keeping each context's sources up to date. */
#include "engine/context.h"

#include "engine/saved_error.h"
#include "sys/exit.h"
#include "sys/memory.h"

#include <lull/clock.h>

enum {
    INITIAL_SLOTS = 16,
    MAX_THREADS = 1 << 20,
    WORD_BITS = 64
};

LULL_THREAD_LOCAL unsigned lull_thread_number;
LULL_THREAD_LOCAL struct lull_context *lull_current_context;

/* A bitmap of the thread numbers in use. It has no lock, because a fork could leave one held. */
static _Atomic uint64_t used_numbers[MAX_THREADS / WORD_BITS];

/*
 * Runs when a thread exits. The next thread to get the same number inherits this one's contexts,
 * and the atomic operations on the bitmap order the two threads' accesses to them.
 */
static void free_thread_number(void *unused)
{
    (void)unused;
    unsigned index = lull_thread_number - 1;
    lull_thread_number = 0;
    atomic_fetch_and(&used_numbers[index / WORD_BITS], ~(UINT64_C(1) << (index % WORD_BITS)));
}

static int allocate_thread_number(void)
{
    static struct lull_exit_hook exit_hook = {.run = free_thread_number};
    int result = lull_exit_hook_set(&exit_hook);
    if (result < 0) {
        return result;
    }
    for (unsigned word = 0; word < MAX_THREADS / WORD_BITS; word++) {
        uint64_t used = atomic_load(&used_numbers[word]);
        while (used != UINT64_MAX) {
            unsigned bit = (unsigned)__builtin_ctzll(~used);
            if (atomic_compare_exchange_weak(&used_numbers[word], &used,
                                             used | UINT64_C(1) << bit)) {
                lull_thread_number = word * WORD_BITS + bit + 1;
                return 0;
            }
        }
    }
    lull_exit_hook_clear(&exit_hook);
    return lull_set_error(-EAGAIN, "more than %d living threads have used engines", MAX_THREADS);
}

/* The caller holds the mutex, or is still creating the engine. */
static int grow_table(lull_engine *engine, size_t count)
{
    struct lull_context_table *table = lull_allocate_lines(sizeof *table + count * sizeof(void *));
    if (table == NULL) {
        return lull_fail_memory();
    }
    table->count = count;
    table->previous = atomic_load(&engine->context_table);
    for (size_t number = 0; table->previous != NULL && number < table->previous->count; number++) {
        table->slots[number] = table->previous->slots[number];
    }
    atomic_store_explicit(&engine->context_table, table, memory_order_release);
    return 0;
}

int lull_contexts_init(lull_engine *engine)
{
    return grow_table(engine, INITIAL_SLOTS);
}

/* The caller holds the mutex. */
static int add_context(lull_engine *engine, struct lull_context **out)
{
    if (lull_thread_number >= atomic_load(&engine->context_table)->count &&
        grow_table(engine, 2 * (size_t)lull_thread_number) < 0) {
        return -ENOMEM;
    }
    struct lull_context *context = lull_allocate_lines(sizeof *context);
    if (context == NULL) {
        return lull_fail_memory();
    }
    context->engine = engine;
    context->next = lull_context_first(engine);
    context->disable_mask = LULL_DISABLED_REMOVED | LULL_DISABLED_EXCLUSIVE;
    /* How often this thread calls is not known yet, so its first call checks everything. */
    context->countdown = 1;
    context->sparse_calls = 1;
    context->last_ticks = lull_ticks();
    for (int builtin = 0; builtin < LULL_BUILTINS; builtin++) {
        context->builtins[builtin].source = &engine->builtins[builtin];
    }
    atomic_load(&engine->context_table)->slots[lull_thread_number] = context;
    atomic_store_explicit(&engine->contexts, context, memory_order_release);
    LULL_SET(&engine->context_count, LULL_GET(&engine->context_count) + 1);
    *out = context;
    return 0;
}

int lull_context_get(lull_engine *engine, struct lull_context **out)
{
    for (struct lull_context *open = lull_context_current(); open != NULL; open = open->outer) {
        if (open->engine == engine) {
            return lull_fail(
                -EDEADLK,
                "an engine's callback cannot make progress on that engine" LULL_OR_LEFT_CALLBACK);
        }
    }
    int result = lull_thread_number != 0 ? 0 : allocate_thread_number();
    if (result < 0) {
        return result;
    }
    *out = lull_context_find(engine);
    if (*out == NULL) {
        pthread_mutex_lock(&engine->mutex);
        result = add_context(engine, out);
        pthread_mutex_unlock(&engine->mutex);
    }
    return result;
}

/* Frees the copy of the list, and leaves its counts with the sources. The mutex is held. */
static void free_entries(struct lull_context *context)
{
    for (struct lull_source_entry *entry = context->entries; entry != context->end; entry++) {
        for (int counter = 0; counter < LULL_SOURCE_COUNTERS; counter++) {
            entry->source->totals[counter] += atomic_load(&entry->counters[counter]);
        }
        lull_reclaim_unref(entry->source);
    }
    free(context->entries);
}

/* Appends the sources that have these priority flags, and returns the first one's entry. */
static struct lull_source_entry *append_entries(struct lull_context *context, unsigned priority)
{
    struct lull_source_entry *first = context->end;
    lull_source *source = NULL;
    TAILQ_FOREACH(source, &context->engine->sources, link) {
        unsigned flags =
            lull_source_has(source, LULL_SOURCE_LOW_PRIORITY) ? source->options.flags : 0;
        if ((flags & (LULL_SOURCE_LOW_PRIORITY | LULL_SOURCE_INFREQUENT)) == priority) {
            source->references++;
            context->has_peer_cpu |= source->options.peer_cpu != NULL;
            context->has_remote |= lull_source_has(source, LULL_SOURCE_REMOTE);
            context->end->source = source;
            context->end++;
        }
    }
    return first;
}

void lull_context_refresh(struct lull_context *context)
{
    lull_engine *engine = context->engine;
    pthread_mutex_lock(&engine->mutex);
    /* One spare entry keeps the allocation from being empty. */
    struct lull_source_entry *entries =
        lull_allocate_lines((engine->source_count + 1) * sizeof *entries);
    if (entries == NULL) {
        lull_saved_error_record(context, lull_fail_memory());
    } else {
        free_entries(context);
        context->end = entries;
        context->has_peer_cpu = false;
        context->has_remote = false;
        context->entries = append_entries(context, 0);
        context->low_priority = append_entries(context, LULL_SOURCE_LOW_PRIORITY);
        context->infrequent =
            append_entries(context, LULL_SOURCE_LOW_PRIORITY | LULL_SOURCE_INFREQUENT);
        context->generation = atomic_load(&engine->generation) & ~LULL_GENERATION_FLAGS;
    }
    pthread_mutex_unlock(&engine->mutex);
}

void lull_context_abandon(lull_engine *engine)
{
    struct lull_context *own = lull_context_find(engine);
    if (own != NULL) {
        LULL_SET(&own->hazard, NULL);
    }
    if (!lull_in_callback()) {
        return;
    }
    /* Keep the contexts that were entered later, whose callbacks may really be running. */
    struct lull_context **link = &lull_current_context;
    while (*link != NULL && (*link)->engine != engine) {
        link = &(*link)->outer;
    }
    if (*link != NULL) {
        *link = (*link)->outer;
        lull_thread_in_callback = lull_current_context != NULL;
    }
}

void lull_contexts_free(lull_engine *engine)
{
    for (struct lull_context *context = lull_context_first(engine); context != NULL;) {
        struct lull_context *next = context->next;
        free_entries(context);
        context->engine = NULL;
        /* Another thread has left a callback by longjmp(), and still points to this context. */
        if (LULL_GET(&context->hazard) == NULL) {
            free(context);
        }
        context = next;
    }
    for (struct lull_context_table *table = atomic_load(&engine->context_table); table != NULL;) {
        struct lull_context_table *previous = table->previous;
        free(table);
        table = previous;
    }
}
