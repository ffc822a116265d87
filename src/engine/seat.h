/*
 * A seat is one thread's view of one engine: a private copy of the list of sources, the count of
 * its passes, and its share of the sources' counters. A pass writes nothing else unless it polls.
 *
 * Why removal is safe. A source's memory lasts while any seat lists it. Its callbacks are guarded
 * by a hazard pointer:
 *
 *     a thread in a pass                  the remover
 *     using = source                      bars |= REMOVED; stamp += STEP
 *     a light fence                       a heavy fence
 *     unless barred, run callbacks        look at every seat's `using`
 *     using = the next source, or NULL
 *     a light fence; reap if the stamp has changed
 *
 * So the thread sees the bar or the remover sees the thread. A remover outside callbacks waits for
 * those that it sees. One inside a callback leaves the source on the retired list, and each thread
 * that it saw finds the new stamp on its way out, so the last of them releases it.
 *
 * Checked by tests/models/spin/removal.pml and tests/models/relacy/removal.c.
 */
#ifndef LULL_ENGINE_SEAT_H
#define LULL_ENGINE_SEAT_H

#include "engine/engine.h"
#include "wait/callback.h"

/* Its counters are atomic so that others can read them; only the seat's thread writes. */
struct lull_entry {
    lull_source *source;
    _Atomic uint64_t counters[LULL_SOURCE_COUNTERS];
};

struct lull_seat {
    /* The usual sources come first, then the low-priority ones. Changed under the mutex. */
    LULL_OWN_LINE struct lull_entry *entries;
    struct lull_entry *usual_end;
    uint64_t stamp; /* the engine's when the copy was made, without the low bits */
    _Atomic(lull_source *) using;
    struct lull_seat *outer; /* lull_current_seat before the pass began */
    uint64_t handled;        /* events in this pass; a failure counts as one */
    unsigned countdown;      /* passes until the periodic look */
    unsigned bars;           /* those that apply to this thread */
    lull_engine *engine;

    struct lull_entry *end;
    _Atomic uint64_t calls;       /* into the engine; tells waiters that they can stand aside */
    _Atomic uint64_t waited_hits; /* passes of its waits that handled events; tells the thread so */
    bool holds_lock;              /* the one that the engine took for the running `poll` */
    bool borrowed;                /* the lock of an unserialized source, by its own `poll` */
    bool has_locators;
    bool has_distant;
    bool polls_blindly;    /* a usual source has no `pending` */
    bool has_low_priority; /* sources, other than seldom ones */
    uint8_t looks;         /* periodic ones, counted round and round */
    uint64_t seldom_ticks; /* when the seldom sources were last polled */

    bool looks_as_watcher; /* the running `poll` is the last look before a sleep */
    bool left_watch;       /* during that look, so the round of arming is over */

    unsigned sparse_credit; /* quick calls in a row that would end sparse mode; 0 outside it */
    bool was_sparse;        /* at the last look but one */
    unsigned blind_looks;   /* that may still skip the clock */
    unsigned unchecked_looks;
    uint64_t look_ticks;
    uint64_t check_ticks;
    uint64_t quiet_ticks; /* after check_ticks, for which nothing is due */
    uint64_t seen_timer;
    uint64_t distant_timer; /* seen_timer, if that was far off; or LULL_FOREVER */
    uint64_t descriptors_due;

    struct lull_entry builtins[LULL_BUILTINS];
    struct lull_failure failure; /* the first of this pass */
};

/* By thread number. A larger table replaces it, and it stays until the engine goes. */
struct lull_seat_table {
    size_t count;
    struct lull_seat_table *smaller;
    _Atomic(struct lull_seat *) seats[];
};

/* Unique among living threads, and small; 0 until the thread needs one. */
extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL unsigned lull_thread_number;

/* The seat that the thread opened last. Valid only inside a callback. */
extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL struct lull_seat *lull_current_seat;

static inline struct lull_seat *lull_seat_innermost(void)
{
    return lull_in_callback() ? lull_current_seat : NULL;
}

static inline struct lull_seat_table *lull_seat_table(lull_engine *engine)
{
    /* Pairs with the store of a new table, whose slots would otherwise read as garbage. */
    return atomic_load_explicit(&engine->seats, memory_order_acquire);
}

/* Another thread's seat, or NULL. The load pairs with the store that publishes it. */
static inline struct lull_seat *lull_seat_at(struct lull_seat_table *table, size_t number)
{
    return atomic_load_explicit(&table->seats[number], memory_order_acquire);
}

/* The calling thread's seat, if it has one and is outside all callbacks. */
static inline struct lull_seat *lull_seat_find(lull_engine *engine)
{
    struct lull_seat_table *table = lull_seat_table(engine);
    if (LULL_UNLIKELY(lull_thread_number >= table->count || lull_in_callback())) {
        return NULL;
    }
    return atomic_load_explicit(&table->seats[lull_thread_number], memory_order_relaxed);
}

/* The same in any case; it fails inside the engine's own callbacks. */
int lull_seat_take(lull_engine *engine, struct lull_seat **out);

int lull_seats_init(lull_engine *engine);
void lull_seats_free(lull_engine *engine);

/* Brings the copy of the list up to date. On failure it keeps the old one and notes the error. */
void lull_seat_refresh(struct lull_seat *seat);

/* Keeps the error and the thread's sentence for the end of the pass, if it is the first. */
void lull_seat_note_failure(struct lull_seat *seat, int error);

/* Returns and forgets the seat's error, and makes its sentence the thread's. */
int lull_seat_report_failure(struct lull_seat *seat);

static inline void lull_seat_count(_Atomic uint64_t *counter, uint64_t amount)
{
    atomic_store_explicit(counter, atomic_load_explicit(counter, memory_order_relaxed) + amount,
                          memory_order_relaxed);
}

static inline bool lull_seat_is_progress_thread(const struct lull_seat *seat)
{
    return (seat->bars & LULL_BAR_EXCLUSIVE) == 0;
}

/* Callbacks may run between open and close. */
static inline void lull_seat_open(struct lull_seat *seat)
{
    lull_current_seat = seat;
    lull_thread_in_callback = true;
}

static inline void lull_seat_resume_outer(struct lull_seat *seat)
{
    lull_current_seat = seat->outer;
    lull_thread_in_callback = seat->outer != NULL;
    seat->outer = NULL;
}

/* Moves the hazard pointer, and says whether the source's callbacks may be called. */
static inline bool lull_seat_use(struct lull_seat *seat, lull_source *source)
{
    /* Orders the last source's callbacks before its release, for a remover that reads this. */
    atomic_store_explicit(&seat->using, source, memory_order_release);
    lull_fence_light();
    return (atomic_load_explicit(&source->bars, memory_order_relaxed) & seat->bars) == 0;
}

static inline void lull_seat_close(struct lull_seat *seat)
{
    atomic_store_explicit(&seat->using, NULL, memory_order_release);
    lull_fence_light();
    uint64_t stamp = atomic_load_explicit(&seat->engine->stamp, memory_order_relaxed);
    if (LULL_UNLIKELY(stamp - seat->stamp >= LULL_STAMP_STEP)) {
        lull_sources_reap(seat->engine);
    }
    lull_thread_in_callback = false;
}

#endif
