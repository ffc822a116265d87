#include "engine/seat.h"

#include "sys/exit.h"
#include "sys/memory.h"

#include <stdio.h>

enum {
    FIRST_SEATS = 16,
    MAX_THREADS = 1 << 20,
    WORD_BITS = 64
};

LULL_THREAD_LOCAL unsigned lull_thread_number;
LULL_THREAD_LOCAL struct lull_seat *lull_current_seat;

/* A bit a number. It needs no lock, which a fork could leave held. */
static _Atomic uint64_t numbers_taken[MAX_THREADS / WORD_BITS];

/* The next thread to take the number takes over its seats; the exchange orders the two. */
static void return_number(void *unused)
{
    (void)unused;
    unsigned index = lull_thread_number - 1;
    lull_thread_number = 0;
    atomic_fetch_and(&numbers_taken[index / WORD_BITS], ~(UINT64_C(1) << (index % WORD_BITS)));
}

static int take_number(void)
{
    static struct lull_exit_hook exit_hook = {.run = return_number};
    int result = lull_exit_hook_set(&exit_hook);
    if (result < 0) {
        return result;
    }
    for (unsigned word = 0; word < MAX_THREADS / WORD_BITS; word++) {
        uint64_t taken = atomic_load(&numbers_taken[word]);
        while (taken != UINT64_MAX) {
            unsigned bit = (unsigned)__builtin_ctzll(~taken);
            if (atomic_compare_exchange_weak(&numbers_taken[word], &taken,
                                             taken | UINT64_C(1) << bit)) {
                lull_thread_number = word * WORD_BITS + bit + 1;
                return 0;
            }
        }
    }
    lull_exit_hook_clear(&exit_hook);
    return lull_set_error(-EAGAIN, "more than %d living threads have used engines", MAX_THREADS);
}

static int grow_table(lull_engine *engine, size_t count)
{
    struct lull_seat_table *old = lull_seat_table(engine);
    struct lull_seat_table *table = lull_allocate_lines(sizeof *table + count * sizeof(void *));
    if (table == NULL) {
        return lull_fail_memory();
    }
    table->count = count;
    table->smaller = old;
    for (size_t number = 0; old != NULL && number < old->count; number++) {
        atomic_init(&table->seats[number], lull_seat_at(old, number));
    }
    atomic_store_explicit(&engine->seats, table, memory_order_release);
    return 0;
}

int lull_seats_init(lull_engine *engine)
{
    return grow_table(engine, FIRST_SEATS);
}

static bool has_any_seat(struct lull_seat_table *table)
{
    for (size_t number = 0; number < table->count; number++) {
        if (lull_seat_at(table, number) != NULL) {
            return true;
        }
    }
    return false;
}

/* Under the mutex. */
static int add_seat(lull_engine *engine, struct lull_seat **out)
{
    if (lull_thread_number >= lull_seat_table(engine)->count &&
        grow_table(engine, 2 * (size_t)lull_thread_number) < 0) {
        return -ENOMEM;
    }
    struct lull_seat *seat = lull_allocate_lines(sizeof *seat);
    if (seat == NULL) {
        return lull_fail_memory();
    }
    seat->engine = engine;
    seat->bars = LULL_BAR_REMOVED | LULL_BAR_EXCLUSIVE;
    /* Nothing is known of the thread's pace yet, so its first call looks at everything. */
    seat->countdown = 1;
    seat->distant_timer = LULL_FOREVER;
    seat->sparse_credit = 1;
    seat->look_ticks = lull_ticks();
    for (int builtin = 0; builtin < LULL_BUILTINS; builtin++) {
        seat->builtins[builtin].source = &engine->builtins[builtin];
    }
    struct lull_seat_table *table = lull_seat_table(engine);
    if (!atomic_load(&engine->shared) && has_any_seat(table)) {
        /* The first thread has been leaving out the fence in lull_watch_announce(). */
        atomic_store(&engine->shared, true);
        lull_fence_heavy();
    }
    atomic_store_explicit(&table->seats[lull_thread_number], seat, memory_order_release);
    *out = seat;
    return 0;
}

int lull_seat_take(lull_engine *engine, struct lull_seat **out)
{
    for (struct lull_seat *seat = lull_seat_innermost(); seat != NULL; seat = seat->outer) {
        if (seat->engine == engine) {
            return lull_fail(-EDEADLK, "an engine's callback cannot make progress on that engine");
        }
    }
    int result = lull_thread_number != 0 ? 0 : take_number();
    if (result < 0) {
        return result;
    }
    struct lull_seat_table *table = lull_seat_table(engine);
    *out = lull_thread_number < table->count ? lull_seat_at(table, lull_thread_number) : NULL;
    if (*out == NULL) {
        pthread_mutex_lock(&engine->mutex);
        result = add_seat(engine, out);
        pthread_mutex_unlock(&engine->mutex);
    }
    return result;
}

/* Under the mutex. */
static void drop_entries(struct lull_seat *seat)
{
    for (struct lull_entry *entry = seat->entries; entry != seat->end; entry++) {
        for (int counter = 0; counter < LULL_SOURCE_COUNTERS; counter++) {
            entry->source->totals[counter] += atomic_load(&entry->counters[counter]);
        }
        lull_source_drop(entry->source);
    }
    free(seat->entries);
}

/* Under the mutex. */
static void append_entries(struct lull_seat *seat, bool low_priority)
{
    for (lull_source *source = seat->engine->sources; source != NULL; source = source->next) {
        if (lull_source_has(source, LULL_SOURCE_LOW_PRIORITY) == low_priority) {
            source->references++;
            seat->has_locators |= source->options.peer_cpu != NULL;
            seat->polls_blindly |= !low_priority && source->options.pending == NULL;
            seat->has_low_priority |=
                low_priority && !lull_source_has(source, LULL_SOURCE_INFREQUENT);
            seat->has_distant |= lull_source_has(source, LULL_SOURCE_REMOTE);
            seat->end->source = source;
            seat->end++;
        }
    }
}

void lull_seat_refresh(struct lull_seat *seat)
{
    lull_engine *engine = seat->engine;
    pthread_mutex_lock(&engine->mutex);
    size_t count = 1;
    for (lull_source *source = engine->sources; source != NULL; source = source->next) {
        count++;
    }
    struct lull_entry *entries = lull_allocate_lines(count * sizeof *entries);
    if (entries == NULL) {
        lull_seat_note_failure(seat, lull_fail_memory());
    } else {
        drop_entries(seat);
        seat->entries = entries;
        seat->end = entries;
        seat->has_locators = false;
        seat->has_distant = false;
        seat->polls_blindly = false;
        seat->has_low_priority = false;
        append_entries(seat, false);
        seat->usual_end = seat->end;
        append_entries(seat, true);
        seat->stamp = atomic_load(&engine->stamp) / LULL_STAMP_STEP * LULL_STAMP_STEP;
    }
    pthread_mutex_unlock(&engine->mutex);
}

void lull_seats_free(lull_engine *engine)
{
    struct lull_seat_table *table = lull_seat_table(engine);
    for (size_t number = 0; table != NULL && number < table->count; number++) {
        struct lull_seat *seat = lull_seat_at(table, number);
        if (seat != NULL) {
            drop_entries(seat);
            free(seat);
        }
    }
    while (table != NULL) {
        struct lull_seat_table *smaller = table->smaller;
        free(table);
        table = smaller;
    }
}

void lull_seat_note_failure(struct lull_seat *seat, int error)
{
    if (seat->failure.error == 0) {
        seat->failure.error = error;
        seat->handled++;
        (void)snprintf(seat->failure.sentence, sizeof seat->failure.sentence, "%s",
                       lull_last_error());
    }
}

int lull_seat_report_failure(struct lull_seat *seat)
{
    int error = seat->failure.error;
    seat->failure.error = 0;
    return lull_set_error(error, "%s", seat->failure.sentence);
}
