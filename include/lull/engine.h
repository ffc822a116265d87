/*
 * The progress engine polls sources, watches descriptors, runs timers and posted calls, and sleeps
 * on all of them at once. A pass is one round over an engine's sources, and a thread makes progress
 * by making passes.
 *
 * Unless its comment says otherwise, any number of threads may call a function here at the same
 * time, and so may callbacks. Callbacks run on whichever thread makes progress. They must not
 * block, leave by longjmp or an exception, or switch fibers. A thread must not be cancelled while
 * it is inside one of these calls.
 *
 * If a callback does leave by longjmp or an exception, its engine is fit only to be destroyed.
 * Until the thread that it ran on has done that, the thread counts as inside a callback, and the
 * messages of its -EDEADLK errors name this cause.
 *
 * Removal works in the same way for sources, descriptors and timers. Outside callbacks, the call
 * waits until none of the object's callbacks is running on any thread, calls `release`, and
 * returns. Inside a callback, the call does not wait, and `release` runs when the last use of the
 * object is over, which may be at once. In both cases the handle is afterwards valid only in those
 * of the object's own callbacks that are still running, and removing it again from one of those
 * does nothing.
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
    /* How often a busy thread checks the descriptors that are not hot. The default is 20 us. */
    uint64_t descriptor_interval_ns;
} lull_engine_options;

/*
 * Creates an engine and stores it in `out`. `options` may be NULL, for the defaults. Returns 0 or a
 * negative errno. Any thread may call it, and so may a callback.
 */
LULL_API int lull_engine_create(const lull_engine_options *options, lull_engine **out);

/*
 * Stops the progress thread, runs the calls that are still posted, removes all sources, descriptors
 * and timers, and frees the engine. It also runs any calls that the posted calls post, so make a
 * call that keeps posting itself stop first. No other thread may be using the engine, and the
 * engine's own callbacks must not call this. An `engine` of NULL is ignored.
 */
LULL_API void lull_engine_destroy(lull_engine *engine);

/*
 * Makes one pass, and never blocks. Returns the number of events handled. If a `poll` fails, the
 * pass continues, and the call returns the first such error instead.
 *
 * In a busy loop, low-priority sources, timers and descriptors are considered on every 8th pass,
 * and timers that are over a second away on every 32nd. If a thread's calls are 10 us or more
 * apart, then after a few of them every call checks everything.
 *
 * Any number of threads may call it at the same time. In one of the engine's own callbacks it
 * returns -EDEADLK, but another engine's callback may call it.
 */
LULL_API int lull_progress(lull_engine *engine);

/*
 * Makes progress until ready(arg) is true, and then returns 0. Otherwise it returns -ETIMEDOUT at
 * the deadline, or the error of a `poll` or `arm` that it ran. While nothing happens it spins,
 * yields or sleeps. It calls `ready` before anything else, and again after any thread has handled
 * an event or notified the engine. If such calls keep being in vain, they are delayed by a bounded
 * time; see "Many waiting threads" in the manual's page on the engine. With a deadline of 0 it
 * makes at most one pass, which checks everything.
 *
 * Any number of threads may call it at the same time. In a callback it returns -EDEADLK if
 * `ready` is false at first, unless the deadline is 0 and the callback belongs to another engine.
 */
LULL_API int lull_progress_until(lull_engine *engine, lull_ready_fn ready, void *arg,
                                 uint64_t deadline);

/*
 * Wakes the threads that are waiting in the engine. Call it after changing a waiter's condition
 * outside the engine's callbacks, or after giving work to a LULL_SOURCE_NOTIFIED source. It makes
 * no system call if no thread is asleep. The engine must not be destroyed before the call returns.
 * Any thread, callback or signal handler may call it.
 */
LULL_API void lull_engine_notify(lull_engine *engine);

/*
 * Works like lull_engine_notify(), but is allowed to wake only one sleeping thread. Use it when any
 * one of the waiters can do the work. Any thread, callback or signal handler may call it.
 */
LULL_API void lull_engine_notify_one(lull_engine *engine);

/*
 * Makes the next pass run call(arg), exactly once. Posted calls run one at a time, in the order in
 * which they were posted, and each counts as an event. Returns 0 or a negative errno. Any thread
 * may call it, and so may a callback.
 */
LULL_API int lull_engine_post(lull_engine *engine, void (*call)(void *arg), void *arg);

/* ---- Sources ---- */

/* The source is polled only on every 8th pass of each thread, and before a sleep. */
#define LULL_SOURCE_LOW_PRIORITY (1U << 0)
/*
 * Whoever gives the source work also calls lull_engine_notify(), so waiters can sleep without
 * polling it. The `fd` option is ignored.
 */
#define LULL_SOURCE_NOTIFIED (1U << 1)
/*
 * The source's `arm` itself returns -EAGAIN while events are waiting, and a later `poll` may undo
 * the arming, as with ucp_worker_arm() and fi_trywait(). The engine therefore makes `arm` its last
 * call before a sleep, and a thread that polls the source while another thread sleeps arms it
 * again.
 */
#define LULL_SOURCE_ARM_LAST (1U << 2)
/*
 * Each write to `fd` is one signal, and nothing has to drain it. An eventfd that is never read
 * works in this way.
 */
#define LULL_SOURCE_EDGE (1U << 3)
/*
 * `poll` and `arm` are safe to run on several threads at once. The engine does so only if the poll
 * mode is unserialized.
 */
#define LULL_SOURCE_THREAD_SAFE (1U << 4)

/*
 * The next three flags choose the poll mode. Set at most one of them. If none is set, the
 * LULL_POLL_MODE setting decides.
 */

/* Any thread may poll the source, once it has won the source's try-lock. */
#define LULL_SOURCE_SERIALIZED (1U << 8)
/*
 * While the engine has a progress thread, only that thread polls the source. At other times the
 * source is serialized.
 */
#define LULL_SOURCE_EXCLUSIVE (1U << 9)
/* Threads poll the source without taking its lock. This needs LULL_SOURCE_THREAD_SAFE. */
#define LULL_SOURCE_UNSERIALIZED (1U << 10)

/*
 * A source that has neither `arm` nor LULL_SOURCE_NOTIFIED cannot wake a sleeping thread. Waiters
 * then poll it at intervals that grow with the length of the wait, as lull_poll_until() does.
 */
typedef struct lull_source_options {
    size_t size;
    /* The name that error messages and traces use. The engine copies it. */
    const char *name;
    void *arg;
    /*
     * Handles the events that are waiting, and runs under the source's lock. Returns the number of
     * events handled, or a negative errno. A poll that has changed a waiter's condition must not
     * return 0.
     */
    int (*poll)(lull_source *source, void *arg);
    /*
     * Optional. Returns whether `poll` may have work to do. It must only read, because it runs
     * without the lock on any number of threads at once.
     */
    bool (*pending)(void *arg);
    /*
     * Optional. Runs under the lock before a thread sleeps. It drains old signals from `fd`, and
     * returns 0 once `fd` is set up to signal the next event, -EAGAIN if that is not possible at
     * the moment, or another negative errno. Unless the source is LULL_SOURCE_ARM_LAST, the engine
     * then polls once more for events that came earlier, so `poll` must not drain `fd`.
     */
    int (*arm)(void *arg);
    /* Optional. Runs once, after the last use of the source. It does not run if adding it fails. */
    void (*release)(void *arg);
    /*
     * Used only if there is an `arm`. The descriptor signals by becoming readable, and must stay
     * open until `release` runs.
     */
    int fd;
    unsigned flags;
    /*
     * Optional. Returns the CPU on which the source's producer last ran, or -1 if that is unknown.
     * The result affects only the speed of waits. Like `pending`, it must only read.
     */
    int (*peer_cpu)(void *arg);
} lull_source_options;

/*
 * Adds a source, and returns 0 or a negative errno. Unless `out` is NULL, the handle is stored
 * there before any of the source's callbacks can run. Any thread may call it, and so may a
 * callback.
 */
LULL_API int lull_source_add(lull_engine *engine, const lull_source_options *options,
                             lull_source **out);

/*
 * Removes the source. Outside callbacks, it waits for the source's running callbacks to return. A
 * `source` of NULL is ignored. The caller must not hold the source's lock, except inside the
 * source's `poll`. Any thread may call it, and so may a callback.
 */
LULL_API void lull_source_remove(lull_source *source);

/*
 * Takes the lock that `poll` runs under if it is free, and returns whether it did. Use it to post
 * work on a queue that is not thread-safe. The lock is not recursive, and does not keep out the
 * threads that poll an unserialized source. Any thread may call it, and so may a callback.
 */
LULL_API bool lull_source_trylock(lull_source *source);

/*
 * Waits for the source's lock, and returns 0 or -ETIMEDOUT. Any thread may call it. In a callback
 * it returns -EDEADLK unless the deadline is 0.
 */
LULL_API int lull_source_lock(lull_source *source, uint64_t deadline);

/*
 * Releases the source's lock. If a thread is asleep in the engine, it then arms the source again.
 * The thread that holds the lock calls this, in a callback or outside one.
 *
 * A `poll` may also call it as soon as it has taken its events off the queue, so that other threads
 * can poll while it handles them. In the `poll` of an unserialized source, which runs without the
 * lock, that does nothing.
 */
LULL_API void lull_source_unlock(lull_source *source);

/*
 * Returns whether the source can wake a sleeping thread. It cannot if there is no way to arm it, or
 * if its descriptor stays readable although there is nothing to handle. Waiters then poll it at
 * growing intervals. Any thread may call it, and so may a callback.
 */
LULL_API bool lull_source_signals(const lull_source *source);

typedef enum lull_source_counter {
    LULL_SOURCE_POLLS,     /* Calls of `poll`. */
    LULL_SOURCE_HITS,      /* Calls of `poll` that handled an event. */
    LULL_SOURCE_LOST_LOCKS /* Passes that skipped it because another thread held its lock. */
} lull_source_counter;

/*
 * Returns the counter's sum over all threads, or 0 if the counter is unknown. Any thread may call
 * it, and so may a callback, but a signal handler must not.
 */
LULL_API uint64_t lull_source_counter_read(lull_source *source, lull_source_counter counter);

/*
 * Returns the counter's name, such as "polls", or NULL for a value past the last counter. Any
 * thread may call it, and so may a callback.
 */
LULL_API const char *lull_source_counter_name(lull_source_counter counter);

/* ---- Descriptors ---- */

/*
 * The descriptor is checked on every pass instead of at intervals, which costs each pass a system
 * call.
 */
#define LULL_DESCRIPTOR_HOT 1U

typedef struct lull_descriptor_options {
    size_t size;
    void *arg;
    /*
     * Runs again and again for as long as `fd` is ready. `events` holds poll(2)'s bits, and may
     * include POLLERR and POLLHUP although they were not requested. An engine runs only one of
     * these callbacks at a time. Each call counts as an event.
     */
    void (*ready)(lull_descriptor *descriptor, unsigned events, void *arg);
    /*
     * Optional. Runs once, after the last use of the descriptor. It does not run if adding it
     * fails.
     */
    void (*release)(void *arg);
    /*
     * Any descriptor that epoll accepts. It can be added to each engine only once, and must stay
     * open until it has been removed.
     */
    int fd;
    /* Any combination of POLLIN, POLLOUT, POLLPRI and POLLRDHUP. The default is POLLIN. */
    unsigned events;
    /* LULL_DESCRIPTOR_HOT or 0. The field has 64 bits so that the struct ends without padding. */
    uint64_t flags;
} lull_descriptor_options;

/*
 * Adds a descriptor, and returns 0 or a negative errno. Unless `out` is NULL, the handle is stored
 * there before any of the descriptor's callbacks can run. Any thread may call it, and so may a
 * callback.
 */
LULL_API int lull_descriptor_add(lull_engine *engine, const lull_descriptor_options *options,
                                 lull_descriptor **out);

/*
 * Changes the events that the descriptor is watched for, and returns 0 or a negative errno. Unlike
 * in the options, an `events` of 0 means only errors and hang-ups. Any thread may call it, and so
 * may a callback.
 */
LULL_API int lull_descriptor_set_events(lull_descriptor *descriptor, unsigned events);

/* Sets or clears LULL_DESCRIPTOR_HOT. Any thread may call it, and so may a callback. */
LULL_API void lull_descriptor_set_hot(lull_descriptor *descriptor, bool hot);

/*
 * Stops watching the descriptor, but does not close it. Outside callbacks, it waits for a running
 * `ready` to return. A `descriptor` of NULL is ignored. Any thread may call it, and so may a
 * callback.
 */
LULL_API void lull_descriptor_remove(lull_descriptor *descriptor);

/* ---- Timers ---- */

typedef struct lull_timer_options {
    size_t size;
    void *arg;
    /*
     * Runs when the timer is due, and never earlier. An engine runs only one of these callbacks at
     * a time, in the order of their deadlines, and for equal deadlines in the order in which they
     * were set. Each call counts as an event.
     */
    void (*fire)(lull_timer *timer, void *arg);
    /* Optional. Runs once, after the last use of the timer. It does not run if adding it fails. */
    void (*release)(void *arg);
    /*
     * When the timer first fires. With 0 it fires as soon as possible, and with LULL_FOREVER it
     * does not fire until lull_timer_set() gives it a deadline.
     */
    uint64_t deadline;
    /*
     * With 0 the timer fires once. A periodic timer stays in phase with its first deadline, and
     * fires only once for several periods that it has missed.
     */
    uint64_t period_ns;
} lull_timer_options;

/*
 * Adds a timer, and returns 0 or a negative errno. The handle is stored in `out` before any of the
 * timer's callbacks can run, and the timer exists until it is removed. If `out` is NULL, the engine
 * removes the timer itself once it has fired and has no further deadline. Any thread may call it,
 * and so may a callback.
 */
LULL_API int lull_timer_add(lull_engine *engine, const lull_timer_options *options,
                            lull_timer **out);

/*
 * Replaces the timer's deadline and period, whether or not it has already fired. It does not wait
 * for a running `fire`. Any thread may call it, and so may a callback.
 */
LULL_API void lull_timer_set(lull_timer *timer, uint64_t deadline, uint64_t period_ns);

/*
 * Removes the timer. Outside callbacks, it waits for a running `fire` to return. A `timer` of NULL
 * is ignored. Any thread may call it, and so may a callback.
 */
LULL_API void lull_timer_remove(lull_timer *timer);

/* ---- The progress thread ---- */

typedef struct lull_progress_thread_options {
    size_t size;
    /* The name that ps shows, of which 15 bytes are kept. The default is "lull-progress". */
    const char *name;
    /* The CPUs on which the thread may run. The default is those of the process's main thread. */
    const int *cpus;
    size_t cpu_count;
} lull_progress_thread_options;

/*
 * Starts a thread that makes progress whenever no other thread does. It runs with all asynchronous
 * signals blocked. If a `poll` fails on it, the application's next call that makes progress returns
 * the error. Returns 0 or a negative errno, which is -EALREADY if the engine already has a progress
 * thread. Any thread may call it, but in a callback it returns -EDEADLK.
 */
LULL_API int lull_progress_thread_start(lull_engine *engine,
                                        const lull_progress_thread_options *options);

/*
 * Stops the progress thread, if there is one, and waits for it to end. Events that it has not
 * handled remain for other threads. Returns 0, or an error from that thread that no call has
 * returned yet. Any thread may call it, but in a callback it returns -EDEADLK.
 */
LULL_API int lull_progress_thread_stop(lull_engine *engine);

/* ---- Inside another event loop ---- */

/*
 * An engine can run inside one other event loop, while any number of threads also use it directly.
 * In each iteration, the loop calls lull_engine_prepare(), waits until lull_engine_fd() is readable
 * or the timeout has passed, and calls lull_engine_dispatch(). Between the two calls, threads that
 * are asleep in the engine may depend on the loop to wake them, so dispatch before doing anything
 * that takes long or blocks.
 */

/*
 * Returns the descriptor for the loop to wait on, which stays the same for as long as the engine
 * exists. Watch it for reading, level-triggered, and never read or close it. Any thread may call
 * it, and so may a callback.
 */
LULL_API int lull_engine_fd(const lull_engine *engine);

/*
 * Arms the sources, and sets `timeout_ms` in the form that poll(2) takes: -1 if there is no
 * timeout, and 0 if there is work to do. It may run callbacks, so check your own conditions after
 * this call and before you wait. Returns 0, or the error of a `poll` or `arm`, in which case the
 * timeout is 0. If the descriptor is readable because of a signal for another thread that is asleep
 * in the engine, this call waits up to 0.2 ms for that thread to wake.
 *
 * Only one thread at a time may be running the loop. In a callback it returns -EDEADLK.
 */
LULL_API int lull_engine_prepare(lull_engine *engine, int *timeout_ms);

/*
 * Ends the loop's wait, and makes one pass that checks everything. It returns what lull_progress()
 * would. Call it after every lull_engine_prepare(), before the loop's thread waits inside lull or
 * leaves the loop.
 *
 * Only one thread at a time may be running the loop. In a callback it returns -EDEADLK.
 */
LULL_API int lull_engine_dispatch(lull_engine *engine);

#ifdef __cplusplus
}
#endif
#endif
