/*
 * MPICH exports nothing of its progress engine, so lull hooks the functions that it imports.
 *
 * - Each pass of the ch4 device's progress loop polls the network, through ucp_worker_progress() or
 *   a libfabric queue. The hook of that poll is where the thread idles: it spins, yields or sleeps.
 * - That poll does not report messages that arrive through shared memory. But MPICH copies each of
 *   those with memcpy(), so a call of memcpy() counts as progress.
 * - With MPI_THREAD_MULTIPLE the poll runs under a mutex that all other threads need, so idling is
 *   deferred until the thread unlocks it. A mutex that stays locked over many passes, as MPI-IO's
 *   does, defers nothing: other threads cannot get it whether this one spins or sleeps.
 */
#include "preload/mpi/mpich.h"

#include "clock/clock.h"
#include "preload/mpi/fabric.h"
#include "preload/mpi/symbols.h"
#include "preload/mpi/thread.h"
#include "preload/mpi/workarounds/mpich4_finalize.h"
#include "preload/mpi/workarounds/mpich5_any_source.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

enum {
    /* The size of an MPI_Status in the standard ABI; MPICH's own is smaller. */
    STATUS_INTS = 8,
    /* MPICH 4 polls the network before shared memory, so an empty first poll proves nothing. */
    PARTIAL_POLLS = 1,
    /*
     * The window for finding long-held mutexes. It exceeds the polls of one pass over all queues.
     */
    POLLS_PER_WINDOW = 256
};

static LULL_THREAD_LOCAL struct {
    unsigned locks_held;
    unsigned long_held_locks; /* those held throughout the previous window and ever since */
    unsigned min_locks;       /* the fewest held at any time in this window */
    unsigned polls;           /* in this window, counting only polls made under a mutex */
    bool idle_is_deferred;
    bool has_polled; /* since MPICH last called sched_yield() */
    bool has_idled;  /* lull did the waiting last time, so MPICH need not yield */
} thread;

static unsigned (*progress_worker)(void *worker);

static LULL_OUT_OF_LINE void idle_unless_locked(void)
{
    thread.idle_is_deferred = thread.locks_held > thread.long_held_locks;
    thread.has_idled = !thread.idle_is_deferred && lull_mpi_idle(PARTIAL_POLLS);
}

static LULL_OUT_OF_LINE void end_poll_slow_path(bool found)
{
    if (thread.locks_held > 0 && ++thread.polls == POLLS_PER_WINDOW) {
        thread.long_held_locks = thread.min_locks;
        thread.min_locks = thread.locks_held;
        thread.polls = 0;
    }
    thread.has_polled = true;
    if (found) {
        lull_mpi_progress();
    }
    idle_unless_locked();
}

LULL_INLINE void end_poll(bool found)
{
    if (found || !lull_mpi_skip_first_poll()) {
        end_poll_slow_path(found);
    }
}

static unsigned on_worker_progress(void *worker)
{
    if (LULL_UNLIKELY(LULL_GET(&lull_mpich_first_worker) == NULL)) {
        LULL_SET(&lull_mpich_first_worker, worker);
    }
    unsigned events = 0;
    if (LULL_UNLIKELY(LULL_GET(&lull_mpich_deferred) != NULL)) {
        events = lull_mpich5_run_deferred(worker);
    }
    events += progress_worker(worker);
    end_poll(events != 0);
    return events;
}

static void *on_memcpy(void *to, const void *from, size_t size)
{
    lull_mpi_progress();
    return memcpy(to, from, size);
}

static int on_mutex_lock(pthread_mutex_t *mutex)
{
    int error = pthread_mutex_lock(mutex);
    thread.locks_held += error == 0;
    return error;
}

static int on_mutex_unlock(pthread_mutex_t *mutex)
{
    int error = pthread_mutex_unlock(mutex);
    thread.locks_held -= thread.locks_held > 0;
    thread.min_locks = (unsigned)lull_min(thread.min_locks, thread.locks_held);
    thread.long_held_locks = (unsigned)lull_min(thread.long_held_locks, thread.locks_held);
    if (thread.idle_is_deferred) {
        idle_unless_locked();
    }
    return error;
}

/*
 * Some builds of MPICH yield after each pass of a wait, which makes yielding the baseline. They
 * also yield in loops that never poll, and there the yield is the only place to idle.
 */
static int on_sched_yield(void)
{
    if (!thread.has_polled) {
        idle_unless_locked();
    } else if (LULL_UNLIKELY(LULL_GET(&lull_mpi_baseline) == LULL_BASELINE_SPIN)) {
        LULL_SET(&lull_mpi_baseline, LULL_BASELINE_YIELD);
    }
    thread.has_polled = false;
    return thread.has_idled ? 0 : sched_yield();
}

static bool hook(const struct lull_object *library, long release)
{
    progress_worker = (unsigned (*)(void *))lull_mpi_function("ucp_worker_progress");
    bool has_ucx = progress_worker != NULL && lull_hook_import(library, "ucp_worker_progress",
                                                               (lull_function)on_worker_progress);
    bool has_fabric = lull_fabric_hook(library, end_poll);
    if (!has_ucx && !has_fabric) {
        return false;
    }
    if (has_ucx && release < LULL_MPI_RELEASE(5, 0)) {
        lull_mpich4_fix_finalize(library, lull_mpi_function);
    }
    if (has_ucx && release >= LULL_MPI_RELEASE(4, 3)) {
        lull_mpich5_fix_any_source(library, lull_mpi_function);
    }
    lull_hook_import(library, "memcpy", (lull_function)on_memcpy);
    lull_hook_import(library, "pthread_mutex_unlock", (lull_function)on_mutex_unlock);
    lull_hook_import(library, "pthread_mutex_lock", (lull_function)on_mutex_lock);
    lull_hook_import(library, "sched_yield", (lull_function)on_sched_yield);
    return true;
}

/*
 * The progress thread polls by testing a generalized request that stays incomplete. Each test runs
 * the progress loop once, and such a request needs no communicator.
 */
static void *request; /* large enough for the handle of any ABI */
static int (*test)(void **request, int *flag, void *status);

static int do_nothing(void)
{
    return LULL_MPI_SUCCESS;
}

static void async_setup(void)
{
    typedef int (*callback)(void);
    test = (int (*)(void **, int *, void *))lull_mpi_function("PMPI_Test");
    ((int (*)(callback, callback, callback, void *, void **))lull_mpi_function(
        "PMPI_Grequest_start"))(do_nothing, do_nothing, do_nothing, NULL, &request);
}

static void poll_once(void)
{
    int flag = 0;
    int status[STATUS_INTS];
    test(&request, &flag, status);
}

static void async_teardown(void)
{
    ((int (*)(void *))lull_mpi_function("PMPI_Grequest_complete"))(request);
    ((int (*)(void **))lull_mpi_function("PMPI_Request_free"))(&request);
}

const struct lull_mpi_implementation lull_mpich = {.banner = "MPICH Version:",
                                                   .hook = hook,
                                                   .async_setup = async_setup,
                                                   .poll = poll_once,
                                                   .async_teardown = async_teardown};
