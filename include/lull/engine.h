/*
 * The progress engine: it polls sources, watches descriptors, runs timers and posted calls, and
 * sleeps on all of them at once.
 *
 * Unless its comment says otherwise, any number of threads may call a function here at once, and so
 * may callbacks. Callbacks run on whichever thread makes progress. They must not block, leave by
 * longjmp or an exception, or switch fibers. A thread in a call here must not be cancelled.
 *
 * Removal is the same for sources, descriptors and timers. Outside callbacks it waits until none of
 * the object's callbacks is running anywhere, calls `release` and returns. Inside a callback it
 * does not wait, and `release` runs when the last use is over, which may be at once. Either way the
 * handle is then valid only for the object's own callbacks that are still running, and removing it
 * again from one of those does nothing.
 */
#ifndef LULL_ENGINE_H
#define LULL_ENGINE_H

#include <lull/wait.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lull_engine lull_engine;
typedef struct lull_source lull_source;
typedef struct lull_descriptor lull_descriptor;
typedef struct lull_timer lull_timer;

/* ---- Engines ---- */

typedef struct lull_engine_options {
    size_t size;
    /* How often a busy thread checks the descriptors that are not hot. Default 20 us. */
    uint64_t descriptor_interval_ns;
} lull_engine_options;

LULL_API int lull_engine_create(const lull_engine_options *options, lull_engine **out);

/*
 * Stops the progress thread, runs the calls that are still posted, and removes everything. It also
 * runs the calls that those post, so a call that keeps posting itself must be told to stop first.
 * No other thread may be using the engine, and its own callbacks must not call this. NULL is
 * ignored.
 */
LULL_API void lull_engine_destroy(lull_engine *engine);

/*
 * Makes one pass and never blocks. Returns the number of events handled, or the first negative
 * result of a `poll` that it ran; the pass goes on after one. In a busy loop, low-priority sources,
 * timers and descriptors get a look on every 8th pass (distant timers, every 32nd); a thread whose
 * calls are 10 us or more apart soon looks at everything on every call. The engine's own callbacks
 * get -EDEADLK.
 */
LULL_API int lull_progress(lull_engine *engine);

/*
 * Makes progress until ready(arg) is true, and returns 0; or -ETIMEDOUT; or the negative result of
 * a `poll` or `arm` that it ran. It spins, yields or sleeps while nothing happens. `ready` is asked
 * first, and again after any thread has handled an event or notified. A deadline of 0 makes at most
 * one pass, over everything. With any other deadline, callbacks get -EDEADLK.
 */
LULL_API int lull_progress_until(lull_engine *engine, lull_ready_fn ready, void *arg,
                                 uint64_t deadline);

/*
 * Call it after changing a waiter's condition outside the engine's callbacks, or after giving work
 * to a LULL_SOURCE_NOTIFIED source. It makes no system call when nobody sleeps, and is
 * async-signal-safe. The engine must outlive the call.
 */
LULL_API void lull_engine_notify(lull_engine *engine);

/* As lull_engine_notify(), but need wake only one sleeper: for when any of the waiters will do. */
LULL_API void lull_engine_notify_one(lull_engine *engine);

/*
 * Has the next pass run call(arg), exactly once. Calls run one at a time, in the order posted, and
 * count as events.
 */
LULL_API int lull_engine_post(lull_engine *engine, void (*call)(void *arg), void *arg);

/* ---- Sources ---- */

/* Polled on every 8th pass of each thread, and before a sleep. */
#define LULL_SOURCE_LOW_PRIORITY (1U << 0)
/* Whoever gives it work calls lull_engine_notify(), so a waiter can sleep. `fd` is not read. */
#define LULL_SOURCE_NOTIFIED (1U << 1)
/*
 * `arm` itself returns -EAGAIN while events are waiting, and a later `poll` may undo it, as with
 * ucp_worker_arm and fi_trywait. So `arm` is always the last call before a sleep, and a thread that
 * polls while another sleeps arms the source again.
 */
#define LULL_SOURCE_ARM_LAST (1U << 2)
/* Each write to `fd` is one signal, as with an eventfd that nobody reads: nothing drains it. */
#define LULL_SOURCE_EDGE (1U << 3)
/* `poll` and `arm` may run on several threads at once, if the poll mode asks for that. */
#define LULL_SOURCE_THREAD_SAFE (1U << 4)

/* The poll mode: at most one of these. With none, LULL_POLL_MODE decides. */
/* Every thread takes the source's try-lock. */
#define LULL_SOURCE_SERIALIZED (1U << 8)
/* While the engine has a progress thread, only that thread polls; otherwise as serialized. */
#define LULL_SOURCE_EXCLUSIVE (1U << 9)
/* No poller takes the lock. Needs LULL_SOURCE_THREAD_SAFE. */
#define LULL_SOURCE_UNSERIALIZED (1U << 10)

/*
 * A source that has neither `arm` nor LULL_SOURCE_NOTIFIED cannot wake a sleeper, so waiters poll
 * it at a backed-off rate, as lull_poll_until() does.
 */
typedef struct lull_source_options {
    size_t size;
    /* For messages; copied. */
    const char *name;
    void *arg;
    /*
     * Handles what is there, under the source's lock. Returns the number of events handled, or a
     * negative errno. A poll that changed a waiter's condition must not return 0.
     */
    int (*poll)(lull_source *source, void *arg);
    /*
     * Optional: whether `poll` may have work. A read-only look, taken without the lock by any
     * number of threads at once.
     */
    bool (*pending)(void *arg);
    /*
     * Optional: runs under the lock before a sleep. It drains `fd` of old signals and returns 0
     * once `fd` will signal the next event, -EAGAIN if it cannot now, or another negative errno.
     * Unless the source is LULL_SOURCE_ARM_LAST, the engine then looks once more for events that
     * came before, so `poll` must leave `fd` alone.
     */
    int (*arm)(void *arg);
    /* Optional: runs once, after the last use. It does not run if the add fails. */
    void (*release)(void *arg);
    /* Read only with `arm`. It signals by being readable, and stays open until `release`. */
    int fd;
    unsigned flags;
    /*
     * Optional: the CPU on which whoever feeds the source last ran, or -1. It only changes the
     * speed of waits. Runs like `pending`.
     */
    int (*peer_cpu)(void *arg);
} lull_source_options;

/* `out` may be NULL. It is set before any callback can run. */
LULL_API int lull_source_add(lull_engine *engine, const lull_source_options *options,
                             lull_source **out);

/* The caller must not hold the source's lock, except inside its `poll`. NULL is ignored. */
LULL_API void lull_source_remove(lull_source *source);

/*
 * Takes the lock that `poll` runs under, to post on a queue that is not thread-safe. The lock is
 * not recursive, and does not keep out the pollers of an unserialized source.
 */
LULL_API bool lull_source_trylock(lull_source *source);

/* Waits for the lock. Returns 0 or -ETIMEDOUT; callbacks get -EDEADLK unless the deadline is 0. */
LULL_API int lull_source_lock(lull_source *source, uint64_t deadline);

/*
 * Gives the lock back; a sleeper then arms the source again. `poll` may call it too, once it has
 * taken its events, so that other threads can poll while it handles them. In an unserialized
 * source's `poll` that does nothing.
 */
LULL_API void lull_source_unlock(lull_source *source);

/*
 * Whether the source can wake a sleeper. If not, it is polled at a backed-off rate: it cannot be
 * armed, or its descriptor stays readable with nothing to handle.
 */
LULL_API bool lull_source_signals(const lull_source *source);

typedef enum lull_source_counter {
    LULL_SOURCE_POLLS,     /* calls to `poll` */
    LULL_SOURCE_HITS,      /* those that handled an event */
    LULL_SOURCE_LOST_LOCKS /* passes that moved on because another thread had the lock */
} lull_source_counter;

/* The sum over all threads. 0 for an unknown counter. Not async-signal-safe. */
LULL_API uint64_t lull_source_counter_read(lull_source *source, lull_source_counter counter);

/* A name such as "polls", or NULL past the last counter. */
LULL_API const char *lull_source_counter_name(lull_source_counter counter);

/* ---- Descriptors ---- */

/* Checked on every pass, which costs a system call, instead of by time. */
#define LULL_DESCRIPTOR_HOT 1U

typedef struct lull_descriptor_options {
    size_t size;
    void *arg;
    /*
     * Runs for as long as `fd` is ready, with poll(2)'s bits in `events`; POLLERR and POLLHUP come
     * unasked. An engine runs one of these at a time. Each call counts as an event.
     */
    void (*ready)(lull_descriptor *descriptor, unsigned events, void *arg);
    /* Optional: runs once, after the last use. It does not run if the add fails. */
    void (*release)(void *arg);
    /* Anything that epoll takes, once an engine. It stays open until it has been removed. */
    int fd;
    /* POLLIN (the default), POLLOUT, POLLPRI and POLLRDHUP. */
    unsigned events;
    /* This wide so that no padding ends the struct. */
    uint64_t flags;
} lull_descriptor_options;

/* `out` may be NULL. It is set before any callback can run. */
LULL_API int lull_descriptor_add(lull_engine *engine, const lull_descriptor_options *options,
                                 lull_descriptor **out);

/* Changes what is watched. Here 0 means nothing but errors and hang-ups. */
LULL_API int lull_descriptor_set_events(lull_descriptor *descriptor, unsigned events);

LULL_API void lull_descriptor_set_hot(lull_descriptor *descriptor, bool hot);

/* NULL is ignored. */
LULL_API void lull_descriptor_remove(lull_descriptor *descriptor);

/* ---- Timers ---- */

typedef struct lull_timer_options {
    size_t size;
    void *arg;
    /*
     * Never runs early. An engine runs one of these at a time, by deadline and then in the order in
     * which they were set. Each call counts as an event.
     */
    void (*fire)(lull_timer *timer, void *arg);
    /* Optional: runs once, after the last use. It does not run if the add fails. */
    void (*release)(void *arg);
    /* When it first fires: 0 is as soon as possible, and LULL_FOREVER is not until it is set. */
    uint64_t deadline;
    /* 0 fires once. It keeps its phase, and periods that were missed fire as one. */
    uint64_t period_ns;
} lull_timer_options;

/*
 * `out` is set before any callback can run, and the timer lasts until it is removed. If `out` is
 * NULL, the timer is removed for the caller once it has fired and is not due again.
 */
LULL_API int lull_timer_add(lull_engine *engine, const lull_timer_options *options,
                            lull_timer **out);

/* Replaces the deadline and the period, before or after the timer has fired. It does not wait. */
LULL_API void lull_timer_set(lull_timer *timer, uint64_t deadline, uint64_t period_ns);

/* NULL is ignored. */
LULL_API void lull_timer_remove(lull_timer *timer);

/* ---- The progress thread ---- */

typedef struct lull_progress_thread_options {
    size_t size;
    /* As ps shows it, cut to 15 bytes. Default "lull-progress". */
    const char *name;
    /* The CPUs that it may run on. Default: those of the process's main thread. */
    const int *cpus;
    size_t cpu_count;
} lull_progress_thread_options;

/*
 * Starts a thread that makes progress while no other does, with all asynchronous signals blocked.
 * An engine has at most one: -EALREADY. When a `poll` fails on it, the application's next progress
 * call returns that error. Callbacks get -EDEADLK.
 */
LULL_API int lull_progress_thread_start(lull_engine *engine,
                                        const lull_progress_thread_options *options);

/*
 * Waits for the thread to end, if there is one; what it has not handled stays for other threads.
 * Returns 0, or an error of the thread's that no call has returned yet. Callbacks get -EDEADLK.
 */
LULL_API int lull_progress_thread_stop(lull_engine *engine);

/* ---- Inside another event loop ---- */

/*
 * One loop can host an engine, beside any number of threads that use it directly. Each turn, it
 * calls lull_engine_prepare(), waits until lull_engine_fd() is readable or the timeout has passed,
 * and calls lull_engine_dispatch(). One thread at a time; callbacks get -EDEADLK.
 * Between the two calls, threads that sleep in the engine may be relying on the loop, so dispatch
 * before anything long or blocking.
 */

/* The same for the engine's life. Watch it for reading, level-triggered; never read or close it. */
LULL_API int lull_engine_fd(const lull_engine *engine);

/*
 * Arms the sources and sets `timeout_ms` as poll(2) takes it: -1 for none, 0 if there is work. It
 * may run callbacks, so look at your own conditions between it and the wait. Returns 0, or the
 * negative result of a `poll` or `arm`, with a timeout of 0. If the descriptor is readable for
 * another thread that sleeps in the engine, it waits up to 0.2 ms for that thread to wake.
 */
LULL_API int lull_engine_prepare(lull_engine *engine, int *timeout_ms);

/*
 * Ends the wait and makes one pass over everything; returns as lull_progress() does. Call it after
 * every prepare, before the loop's thread waits in lull or leaves the loop.
 */
LULL_API int lull_engine_dispatch(lull_engine *engine);

#ifdef __cplusplus
}
#endif
#endif
