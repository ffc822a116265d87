/*
 * The structures that all of the engine's modules share: a source, a thread's context, and the
 * engine itself. docs/internals/engine.md lists the modules.
 */
#ifndef LULL_ENGINE_TYPES_H
#define LULL_ENGINE_TYPES_H

#include "engine/heap.h"
#include "engine/private.h"
#include "sys/error.h"
#include "sys/membarrier.h"
#include "trace/trace.h"
#include "wait/eventcount.h"

#include <pthread.h>
#include <sys/queue.h>

/*
 * The reasons for which a source can be disabled. A thread skips a source if the source's
 * `disabled` has a bit in common with the thread's `disable_mask`.
 */
#define LULL_DISABLED_REMOVED 1U
#define LULL_DISABLED_EXCLUSIVE 2U /* applies to every thread except the progress thread */

/*
 * The low bits of the engine's generation are flags, so that a single comparison shows a pass
 * whether it has anything unusual to do. The bits above them count changes to the list of sources.
 */
#define LULL_GENERATION_POSTS UINT64_C(1) /* posted calls are waiting */
#define LULL_GENERATION_HOT UINT64_C(2)   /* at least one descriptor is hot */
#define LULL_GENERATION_ERROR UINT64_C(4) /* the progress thread has left an error to return */
#define LULL_GENERATION_INCREMENT UINT64_C(8)
#define LULL_GENERATION_FLAGS (LULL_GENERATION_INCREMENT - 1)

/* What the leader (see leader.h) needs from the thread that next unlocks a source. */
enum lull_arm_state {
    LULL_UNARMED,    /* nothing */
    LULL_ARMED,      /* to be woken if that thread may have undone the arming */
    LULL_LOCK_WANTED /* to be woken in any case, because it could not get the lock to arm */
};

/* Timers, descriptors and posted calls are each run by a source that is built into the engine. */
enum lull_builtin {
    LULL_TIMERS,
    LULL_DESCRIPTORS,
    LULL_POSTS,
    LULL_BUILTINS
};

enum {
    LULL_SOURCE_COUNTERS = LULL_SOURCE_LOST_LOCKS + 1,
    LULL_SOURCE_NAME_BYTES = 64
};

struct lull_source {
    /* Read on every pass, and rarely written. */
    LULL_OWN_LINE atomic_uint disabled;
    bool unserialized;
    bool exclusive;
    bool is_builtin;
    lull_engine *engine;
    lull_source_options options;
    char name[LULL_SOURCE_NAME_BYTES];

    /* Written by any thread that polls the source. */
    LULL_OWN_LINE atomic_bool locked;
    atomic_uint handoff; /* requests to be handed the lock; see source_lock.c */
    _Atomic(enum lull_arm_state) arm_state;
    atomic_bool had_event; /* since the leader last armed the source */
    atomic_uint rearms;    /* by other threads, since the leader last armed the source */

    /* Written only by the leader. */
    LULL_OWN_LINE bool fd_enabled; /* epoll will report the next signal on `fd` */
    unsigned spurious_signals;     /* signals on `fd` since the last event */
    unsigned refusals;             /* how many times in a row arming has ended in -EAGAIN */
    uint64_t first_refusal;        /* when that series began */
    atomic_bool fd_stuck;          /* `fd` stays readable; any thread may read this */

    /* Protected by the engine's mutex. */
    LULL_OWN_LINE TAILQ_ENTRY(lull_source) link; /* in the engine's `sources` or `retired` */
    unsigned references; /* one for each context that lists it, and one until it is released */
    uint64_t totals[LULL_SOURCE_COUNTERS]; /* the counts of entries that no longer exist */

    /* Puts the source's counters into the event log, under the name in `probe_name`. */
    struct lull_trace_probe probe;
    char probe_name[sizeof "source " + LULL_SOURCE_NAME_BYTES];
};

TAILQ_HEAD(lull_source_list, lull_source);

LULL_ASSERT_APART(struct lull_source, name, locked);
LULL_ASSERT_APART(struct lull_source, locked, fd_enabled);

/* An error that is kept, with its message, until a call can return it. */
struct lull_saved_error {
    int code; /* a negative errno, or 0 if there is no error */
    char message[LULL_ERROR_BYTES];
};

/* A source in one thread's list. Only that thread writes the counters, but any may read them. */
struct lull_source_entry {
    lull_source *source;
    _Atomic uint64_t counters[LULL_SOURCE_COUNTERS];
};

/* One thread's state in one engine; see context.h. Only that thread writes it. */
struct lull_context {
    /*
     * The thread's copy of the list of sources, which is replaced under the engine's mutex. Normal
     * sources start at `entries`, and are followed by the low-priority and the infrequent ones.
     */
    LULL_OWN_LINE struct lull_source_entry *entries;
    struct lull_source_entry *low_priority;
    struct lull_source_entry *infrequent;
    struct lull_source_entry *end;
    uint64_t generation;           /* the engine's when the copy was made, without the flags */
    _Atomic(lull_source *) hazard; /* the source whose callbacks the thread may be running */
    lull_engine *engine;
    unsigned disable_mask;
    unsigned countdown; /* passes until the next periodic check */

    uint64_t handled; /* events in the current pass, where an error counts as one */
    /* Passes and waits that the thread has started. Waiters read it to decide on standby. */
    _Atomic uint64_t calls;
    /* Passes that found work during its waits. The progress thread adds these to `calls`. */
    _Atomic uint64_t wait_hits;
    struct lull_context *next;  /* in the engine's list; constant once the context is listed */
    struct lull_context *outer; /* the context from whose callback this pass was made, or NULL */

    bool has_peer_cpu;   /* some source in the list has `peer_cpu` */
    bool has_remote;     /* some source in the list is LULL_SOURCE_REMOTE */
    bool pass_has_lock;  /* the pass took the source's lock for the running `poll` */
    bool poll_has_lock;  /* the running `poll` of an unserialized source took the lock itself */
    bool is_final_poll;  /* the running `poll` is the leader's last one before it sleeps */
    bool resigned_early; /* the thread stopped being the leader during such a `poll` */
    bool had_rare_event; /* in the current pass; see deferral.h */

    /* The state of the periodic check, which pass.c describes. */
    bool timer_is_distant;    /* `seen_timer` was far in the future when the clock was last read */
    unsigned sparse_calls;    /* quick calls in a row that would end sparse mode; 0 outside it */
    unsigned checks;          /* periodic checks since the monotonic clock was last read */
    uint64_t last_ticks;      /* the last reading of the tick counter */
    uint64_t ticks_left;      /* from that reading until a timer or the descriptors are due */
    uint64_t seen_timer;      /* the engine's `next_timer` when `ticks_left` was computed */
    uint64_t descriptors_due; /* on the monotonic clock, as is the next field */
    uint64_t infrequent_due;

    struct lull_source_entry builtins[LULL_BUILTINS];
    struct lull_saved_error error; /* the first one of the current pass */
};

enum {
    LULL_EVENT_ORIGINS = 8
};

/* What decides whether waiters are deferred, and for how long; see deferral.h. */
struct lull_deferral_state {
    struct lull_eventcount eventcount;
    _Atomic uint64_t length_ns; /* of the latest deferral */
    LULL_OWN_LINE atomic_uint awake_candidates;
    _Atomic uint64_t late_at;       /* when a deferral last made a wait late */
    _Atomic uint64_t suspension_ns; /* for how long after that no waiter is deferred */
    /* Where the latest events came from, while waiters were deferred. */
    LULL_OWN_LINE struct {
        _Atomic uintptr_t origin;
        _Atomic uint64_t time;
    } events[LULL_EVENT_ORIGINS];
};

/* Totals of all the contexts' `calls` and `wait_hits`, which standby.c shares among waiters. */
struct lull_call_totals {
    _Atomic uint64_t time;
    _Atomic uint64_t calls;
    _Atomic uint64_t wait_hits;
};

struct lull_engine {
    /* Read on every pass, and rarely written. */
    LULL_OWN_LINE _Atomic uint64_t generation;
    _Atomic(struct lull_context_table *) context_table;
    _Atomic uint64_t next_timer; /* the earliest deadline, or LULL_FOREVER */
    atomic_uint descriptor_count;
    uint64_t descriptor_interval_ns;
    uint64_t sparse_gap_ticks; /* calls that are this far apart are sparse; see pass.c */

    /* Read before a sleep, and rarely written. */
    LULL_OWN_LINE int sleep_epoll; /* contains the next three, and the sources' descriptors */
    int doorbell;                  /* an eventfd that wakes the leader */
    int timer_fd;                  /* a timerfd that ends the leader's sleep */
    int descriptor_epoll;          /* contains what lull_descriptor_add() was given */
    _Atomic(struct lull_context *) contexts;
    atomic_uint context_count;
    atomic_uint notified_sources; /* how many are LULL_SOURCE_NOTIFIED */
    atomic_bool has_thread;       /* a progress thread exists, or is being started */
    atomic_bool thread_must_lead; /* some source is exclusive, so no other thread can arm it */
    struct lull_outside_writers outside_writers;

    /* Written around every sleep. */
    LULL_OWN_LINE atomic_uint leader; /* the bits that leader.h defines */
    atomic_uint leader_epoch;         /* counts the leaders that have armed and then resigned */
    atomic_uint long_waiters;         /* waits that are sampling calls; see standby.c */
    atomic_bool leader_polls;         /* its sleeps are timed, because a source cannot signal */
    _Atomic uint64_t newest_wait;     /* the latest time at which a follower's wait began */
    struct lull_last_wake last_wake;  /* the last write to the doorbell */
    struct lull_eventcount followers;
    struct lull_eventcount standby;
    struct lull_call_totals totals;
    LULL_OWN_LINE struct lull_deferral_state deferral;

    /* Written only by the leader. */
    LULL_OWN_LINE uint64_t timer_fd_deadline;
    /* Written only by the external event loop. */
    _Atomic(struct lull_context *) loop_context; /* set between prepare and dispatch */
    uint64_t loop_idle_since;                    /* 0 if the loop has just handled an event */

    /* Never held across a callback. It protects the next group. */
    LULL_OWN_LINE pthread_mutex_t mutex;

    LULL_OWN_LINE struct lull_source_list sources;
    struct lull_source_list retired; /* removed inside a callback, and not yet released */
    size_t source_count;
    size_t exclusive_sources;
    struct lull_heap timers; /* those that have a deadline */
    lull_timer *all_timers;
    size_t timer_count;
    uint64_t timers_run_at; /* when the poll that is running timers began, or 0 outside one */
    lull_descriptor **descriptors; /* indexed by fd */
    size_t descriptor_capacity;
    uint32_t descriptor_serial;
    unsigned hot_descriptors;
    struct lull_post *posts;
    struct lull_post **posts_end;
    struct lull_saved_error thread_error; /* from the progress thread, for the application */
    struct lull_progress_thread *thread;

    struct lull_source builtins[LULL_BUILTINS];
    /* For lull_engine_destroy(). On the stack it would dangle if a callback left by longjmp(). */
    struct lull_context final_context;
};

LULL_ASSERT_APART(struct lull_engine, generation, leader);
LULL_ASSERT_APART(struct lull_engine, leader, mutex);
LULL_ASSERT_APART(struct lull_engine, mutex, sources);

static inline bool lull_source_has(const lull_source *source, unsigned flag)
{
    return (source->options.flags & flag) != 0;
}

static inline bool lull_source_has_fd(const lull_source *source)
{
    return source->options.arm != NULL && !lull_source_has(source, LULL_SOURCE_NOTIFIED);
}

static inline bool lull_context_is_progress_thread(const struct lull_context *context)
{
    return (context->disable_mask & LULL_DISABLED_EXCLUSIVE) == 0;
}

/* The head of the engine's list of contexts. Contexts stay in it until the engine is destroyed. */
static inline struct lull_context *lull_context_first(const lull_engine *owner)
{
    /* Pairs with the store in add_context(), without which a new context could read as garbage. */
    return atomic_load_explicit(&owner->contexts, memory_order_acquire);
}

#endif
