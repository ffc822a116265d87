/*
 * The progress thread behaves as if it were in one endless blocking call, so the library's hooks
 * make it spin, yield and sleep like any other waiting thread. It sleeps on an eventcount of its
 * own, which the program notifies whenever it starts an operation.
 */
#include "preload/mpi/async.h"

#include "preload/mpi/thread.h"
#include "sys/spawn.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/*
 * How long exit() waits for the thread. A poll takes this long only if it needs a lock that the
 * exiting thread holds.
 */
#define EXIT_TIMEOUT_NS LULL_SECOND

atomic_bool lull_async_running;

static struct {
    LULL_OWN_LINE atomic_uint callers; /* how many of the program's threads are inside MPI */
    LULL_OWN_LINE struct lull_eventcount new_work;
    const struct lull_mpi_implementation *implementation;
    pthread_t thread;
    pid_t process;
    atomic_uint open_files;
    pthread_mutex_t poll_lock; /* held during each poll, if open files forbid polling */
} async = {.poll_lock = PTHREAD_MUTEX_INITIALIZER};

/*
 * Whether this thread is counted in `callers`. An error handler may leave a call by longjmp() or an
 * exception. With a flag rather than a nesting depth, the next call corrects the count.
 */
static LULL_THREAD_LOCAL bool is_counted;

/* Polls the library once. Returns false, without polling, if an open file forbids it. */
static bool poll_if_allowed(void)
{
    if (!async.implementation->files_forbid_async) {
        async.implementation->poll();
        return true;
    }
    pthread_mutex_lock(&async.poll_lock);
    bool is_allowed = atomic_load(&async.open_files) == 0;
    if (is_allowed) {
        async.implementation->poll();
    }
    pthread_mutex_unlock(&async.poll_lock);
    return is_allowed;
}

static void *run(void *arg)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    self->own_eventcount = &async.new_work;
    lull_mpi_enter(LULL_MPI_BLOCKING, NULL, NULL);
    while (lull_async_is_running()) {
        /* If a callback made an MPI call during the last poll, its wrapper has reset this. */
        self->call = LULL_MPI_BLOCKING;
        if (self->is_waiting && lull_wait_was_notified(&self->wait)) {
            lull_mpi_progress();
        }
        /*
         * A thread of the program that is inside MPI makes progress itself. Polling beside it would
         * only cause contention for the library's locks.
         */
        if (atomic_load_explicit(&async.callers, memory_order_relaxed) != 0 || !poll_if_allowed()) {
            lull_mpi_sleep_without_polling();
        }
    }
    lull_mpi_leave(LULL_MPI_BLOCKING);
    return arg;
}

static void call_if_set(void (*callback)(void))
{
    if (callback != NULL) {
        callback();
    }
}

static bool request_stop(void)
{
    /* This is seq_cst because lull_eventcount_wake_all() requires that of the change before it. */
    bool was_on = atomic_exchange(&lull_async_running, false);
    if (was_on) {
        lull_eventcount_wake_all(&async.new_work);
    }
    return was_on;
}

/*
 * If the program exits without MPI_Finalize(), the library's destructors must not run during a
 * poll.
 */
static void stop_at_exit(void)
{
    if (getpid() == async.process && request_stop()) {
        struct timespec limit = lull_timespec(lull_read_clock(CLOCK_REALTIME) + EXIT_TIMEOUT_NS);
        pthread_timedjoin_np(async.thread, NULL, &limit);
    }
}

int lull_async_start(const struct lull_mpi_implementation *implementation)
{
    if (atexit(stop_at_exit) != 0) {
        return ENOMEM;
    }
    async.implementation = implementation;
    call_if_set(implementation->async_setup);
    async.process = getpid();
    atomic_store(&lull_async_running, true);
    int error = -lull_spawn(&async.thread, "the progress thread", NULL, run, NULL);
    if (error != 0) {
        atomic_store(&lull_async_running, false);
        call_if_set(implementation->async_teardown);
        return error;
    }
    pthread_setname_np(async.thread, "lull-mpi");
    return 0;
}

void lull_async_stop(void)
{
    if (request_stop()) {
        pthread_join(async.thread, NULL);
        call_if_set(async.implementation->async_teardown);
    }
}

void lull_async_enter(void)
{
    if (!is_counted) {
        is_counted = true;
        atomic_fetch_add_explicit(&async.callers, 1, memory_order_relaxed);
    }
}

void lull_async_leave(bool has_new_work)
{
    /*
     * The wake-up comes before the decrement: if the woken thread preempts this one, it finds a
     * caller still inside MPI and goes back to sleep. No fence is needed, because its sleeps are
     * timed and a missed wake-up only delays it.
     */
    if (has_new_work) {
        lull_eventcount_notify(&async.new_work);
    }
    if (is_counted) {
        is_counted = false;
        atomic_fetch_sub_explicit(&async.callers, 1, memory_order_relaxed);
    }
}

void lull_async_add_file(void)
{
    atomic_fetch_add(&async.open_files, 1);
    /*
     * A poll that began before the increment may still be running, or sleeping in a hook. Wake it
     * and wait for it to end, unless this is a callback inside that very poll.
     */
    if (lull_async_is_running() && lull_mpi_self.own_eventcount == NULL) {
        lull_eventcount_wake_all(&async.new_work);
        pthread_mutex_lock(&async.poll_lock);
        pthread_mutex_unlock(&async.poll_lock);
    }
}

void lull_async_remove_file(void)
{
    atomic_fetch_sub(&async.open_files, 1);
}
