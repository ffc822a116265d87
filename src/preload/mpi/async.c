/*
 * The thread is in one endless blocking call, so the hooks pace it as they do any wait. It sleeps
 * on an eventcount of its own, which the program notifies by starting an operation.
 */
#include "preload/mpi/async.h"

#include "preload/mpi/thread.h"
#include "sys/spawn.h"

#include <lull/clock.h>

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* Far longer than a pass, unless the thread that exits holds a lock that the pass needs. */
#define EXIT_PATIENCE_NS LULL_SECOND

atomic_bool lull_async_is_on;

static struct {
    LULL_OWN_LINE atomic_uint callers; /* the program's threads that are inside MPI */
    LULL_OWN_LINE struct lull_eventcount new_work;
    const struct lull_mpi_flavour *flavour;
    pthread_t thread;
    pid_t process;
    atomic_uint files;    /* that are open */
    pthread_mutex_t pass; /* held over each pass that a file would bar */
} async = {.pass = PTHREAD_MUTEX_INITIALIZER};

/* Not a depth, so that the next call makes up for one that an error handler left by a jump. */
static LULL_THREAD_LOCAL bool is_counted;

/* Returns false if it may not. */
static bool make_pass(void)
{
    if (!async.flavour->files_bar_passes) {
        async.flavour->make_pass();
        return true;
    }
    pthread_mutex_lock(&async.pass);
    bool may = atomic_load(&async.files) == 0;
    if (may) {
        async.flavour->make_pass();
    }
    pthread_mutex_unlock(&async.pass);
    return may;
}

static void *run(void *arg)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    self->own_eventcount = &async.new_work;
    lull_mpi_enter(LULL_MPI_BLOCKING, NULL, NULL);
    while (lull_async_runs()) {
        /* A callback that has made a call of its own has changed this. */
        self->call = LULL_MPI_BLOCKING;
        if (self->is_waiting && lull_wait_was_notified(&self->wait)) {
            lull_mpi_progress();
        }
        /* A caller makes progress itself, and would only have to fight for the library's locks. */
        if (atomic_load_explicit(&async.callers, memory_order_relaxed) != 0 || !make_pass()) {
            lull_mpi_stand_by();
        }
    }
    lull_mpi_leave(LULL_MPI_BLOCKING);
    return arg;
}

static void run_if_given(void (*step)(void))
{
    if (step != NULL) {
        step();
    }
}

static bool ask_to_end(void)
{
    /* Seq_cst, as lull_eventcount_wake_all() asks. */
    bool was_on = atomic_exchange(&lull_async_is_on, false);
    if (was_on) {
        lull_eventcount_wake_all(&async.new_work);
    }
    return was_on;
}

/* A program that exits without MPI_Finalize() must not take the library apart under a pass. */
static void stop_at_exit(void)
{
    if (getpid() == async.process && ask_to_end()) {
        struct timespec limit = lull_timespec(lull_read_clock(CLOCK_REALTIME) + EXIT_PATIENCE_NS);
        pthread_timedjoin_np(async.thread, NULL, &limit);
    }
}

int lull_async_start(const struct lull_mpi_flavour *flavour)
{
    if (atexit(stop_at_exit) != 0) {
        return ENOMEM;
    }
    async.flavour = flavour;
    run_if_given(flavour->begin_passes);
    async.process = getpid();
    atomic_store(&lull_async_is_on, true);
    /* The program's signals are not for this thread, which inherits the mask. */
    sigset_t blocked;
    sigset_t before;
    lull_spawn_signal_mask(&blocked);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int error = pthread_create(&async.thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error != 0) {
        atomic_store(&lull_async_is_on, false);
        run_if_given(flavour->end_passes);
        return error;
    }
    pthread_setname_np(async.thread, "lull-mpi");
    return 0;
}

void lull_async_stop(void)
{
    if (ask_to_end()) {
        pthread_join(async.thread, NULL);
        run_if_given(async.flavour->end_passes);
    }
}

void lull_async_enter(void)
{
    if (!is_counted) {
        is_counted = true;
        atomic_fetch_add_explicit(&async.callers, 1, memory_order_relaxed);
    }
}

void lull_async_leave(bool has_started_something)
{
    /*
     * The woken thread may take this CPU, and gives it back because the caller is still counted.
     * Its sleeps are timed, so no fence is needed.
     */
    if (has_started_something && lull_eventcount_has_sleepers(&async.new_work)) {
        lull_eventcount_wake_all(&async.new_work);
    }
    if (is_counted) {
        is_counted = false;
        atomic_fetch_sub_explicit(&async.callers, 1, memory_order_relaxed);
    }
}

void lull_async_add_file(void)
{
    atomic_fetch_add(&async.files, 1);
    /* A pass may have begun before that, and be asleep. A callback on the thread is inside it. */
    if (lull_async_runs() && lull_mpi_self.own_eventcount == NULL) {
        lull_eventcount_wake_all(&async.new_work);
        pthread_mutex_lock(&async.pass);
        pthread_mutex_unlock(&async.pass);
    }
}

void lull_async_remove_file(void)
{
    atomic_fetch_sub(&async.files, 1);
}
