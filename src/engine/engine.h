/*
 * The engine's shared state. The files beside this one each have one job:
 *
 *   seat                       each thread's own view of the engine
 *   source, lock               adding and removing sources, and their lock
 *   pass                       one look at everything that is due
 *   watch                      who sleeps on the descriptors, and how sleepers are woken
 *   arm                        getting the sources ready for a sleep
 *   until                      lull_progress_until
 *   timer, descriptor, post    three built-in sources
 *   thread, loop               the progress thread, and living in another event loop
 */
#ifndef LULL_ENGINE_ENGINE_H
#define LULL_ENGINE_ENGINE_H

#include "engine/heap.h"
#include "engine/source.h"
#include "sys/error.h"
#include "wait/idle.h"

#include <lull/engine.h>

#include <pthread.h>

/* One word tells a pass whether there is anything unusual to attend to. */
#define LULL_STAMP_POSTS 1U /* calls have been posted */
#define LULL_STAMP_HOT 2U   /* a descriptor is hot */
#define LULL_STAMP_FAULT 4U /* the progress thread has an error to hand over */
#define LULL_STAMP_STEP 8U  /* the bits from here up count changes to the sources or their bars */

enum lull_builtin {
    LULL_TIMERS,
    LULL_DESCRIPTORS,
    LULL_POSTS,
    LULL_BUILTINS
};

struct lull_failure {
    int error; /* 0: none */
    char sentence[LULL_ERROR_BYTES];
};

struct lull_engine {
    /* Read on every pass, and seldom written. */
    LULL_OWN_LINE _Atomic uint64_t stamp;
    _Atomic(struct lull_seat_table *) seats;
    _Atomic uint64_t next_timer;
    atomic_uint descriptor_count;
    atomic_bool shared; /* more than one thread has had a seat */
    uint64_t descriptor_interval_ns;
    uint64_t sparse_ticks;
    bool ticks_are_ns;

    /* Read before a sleep, and seldom written. */
    LULL_OWN_LINE int sleep_epoll; /* holds the next three, and the sources' descriptors */
    int bell;
    int alarm;
    int descriptor_epoll;
    atomic_uint notified_sources;
    atomic_bool has_thread;
    atomic_bool thread_watches; /* only the progress thread can arm everything */

    /* Written around every sleep. */
    LULL_OWN_LINE atomic_uint watch;
    atomic_uint watches_ended;
    atomic_uint long_waiters;
    atomic_bool watcher_naps;     /* the last to arm the sources could not rely on them all */
    _Atomic uint64_t newest_wait; /* the latest start of a follower's */
    struct lull_last_wake bell_note;
    struct lull_eventcount followers;
    struct lull_eventcount nappers;
    /* The watcher's own. */
    LULL_OWN_LINE uint64_t alarm_time;
    /* The hosting loop's own. */
    _Atomic(struct lull_seat *) loop_seat;
    uint64_t loop_active_at;

    LULL_OWN_LINE pthread_mutex_t mutex;
    /* Under the mutex, which is never held across a callback. */
    LULL_OWN_LINE lull_source *sources;
    lull_source *retired; /* removed inside a callback, and not released yet */
    struct lull_heap timers;
    lull_timer *all_timers;
    size_t timer_count;
    uint64_t timers_run_at;        /* 0 unless they are running */
    lull_descriptor **descriptors; /* by fd */
    size_t descriptor_slots;
    uint32_t descriptor_serial;
    unsigned hot_descriptors;
    struct lull_post *posts;
    struct lull_post **posts_end;
    struct lull_failure fault;
    struct lull_progress_thread *thread;

    struct lull_source builtins[LULL_BUILTINS];
};

LULL_ASSERT_APART(struct lull_engine, stamp, watch);
LULL_ASSERT_APART(struct lull_engine, watch, mutex);
LULL_ASSERT_APART(struct lull_engine, mutex, sources);

/* The built-in sources' callbacks; `arg` is the engine. */
int lull_timers_poll(lull_source *source, void *arg);
int lull_descriptors_poll(lull_source *source, void *arg);
int lull_posts_poll(lull_source *source, void *arg);
bool lull_posts_pending(void *arg);

/* For destroy. Each returns whether there was anything to remove. */
bool lull_timers_remove_all(lull_engine *engine);
bool lull_descriptors_remove_all(lull_engine *engine);

/* Moves the progress thread's error, if it has left one, to `failure`, and says so. */
bool lull_engine_collect_fault(lull_engine *engine, struct lull_failure *failure);

/* lull_progress_thread_stop(), inside another engine's callbacks too. */
int lull_progress_thread_end(lull_engine *engine);

#endif
