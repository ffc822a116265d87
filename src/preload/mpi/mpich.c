/*
 * MPICH exports nothing of its progress engine, so it is watched through what it imports.
 *
 * - Each pass of the ch4 device polls the network: ucp_worker_progress(), or a libfabric queue.
 * - That poll knows nothing of shared memory, but whatever goes through there is copied by
 *   memcpy().
 * - With MPI_THREAD_MULTIPLE the poll runs under a mutex that every other thread needs, so the
 *   step is put off until the thread has let go of it. A mutex that it keeps over many passes, as
 *   MPI-IO does its own, is no more free while it spins than while it sleeps.
 */
#include "clock/clock.h"
#include "preload/mpi/fabric.h"
#include "preload/mpi/library.h"
#include "preload/mpi/thread.h"
#include "preload/mpi/workarounds/workarounds.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

enum {
    /* The size of an MPI_Status in the standard ABI; MPICH's own is smaller. */
    STATUS_INTS = 8,
    /* Version 4 polls the network before shared memory, so a wait's first poll tells nothing. */
    UNCERTAIN_POLLS = 1
};

/* More than a pass makes, with any number of queues. */
enum {
    POLLS_A_STRETCH = 256
};

static LULL_THREAD_LOCAL struct {
    unsigned locks_held;
    unsigned locks_kept;   /* through all of the last stretch of polls, and since */
    unsigned fewest_locks; /* in this stretch */
    unsigned polls;        /* likewise, of those made under a lock */
    bool owes_step;
    bool has_polled; /* since it last wanted to yield */
    bool has_waited; /* in its last step, in the library's stead */
} thread;

static unsigned (*progress_worker)(void *worker);

static LULL_OUT_OF_LINE void step_unless_locked(void)
{
    thread.owes_step = thread.locks_held > thread.locks_kept;
    thread.has_waited = !thread.owes_step && lull_mpi_idle(UNCERTAIN_POLLS);
}

static LULL_OUT_OF_LINE void review_poll(bool found)
{
    if (thread.locks_held > 0 && ++thread.polls == POLLS_A_STRETCH) {
        thread.locks_kept = thread.fewest_locks;
        thread.fewest_locks = thread.locks_held;
        thread.polls = 0;
    }
    thread.has_polled = true;
    if (found) {
        lull_mpi_progress();
    }
    step_unless_locked();
}

LULL_INLINE void end_poll(bool found)
{
    if (found || !lull_mpi_skip_first_poll()) {
        review_poll(found);
    }
}

static void end_fabric_poll(bool found)
{
    end_poll(found);
}

static unsigned poll_worker(void *worker)
{
    if (LULL_UNLIKELY(LULL_GET(&lull_mpich_first_worker) == NULL)) {
        LULL_SET(&lull_mpich_first_worker, worker);
    }
    unsigned events = 0;
    if (LULL_UNLIKELY(LULL_GET(&lull_mpich_completions) != NULL)) {
        events = lull_mpich5_complete_receives(worker);
    }
    events += progress_worker(worker);
    end_poll(events != 0);
    return events;
}

static void *copy(void *to, const void *from, size_t size)
{
    lull_mpi_progress();
    return memcpy(to, from, size);
}

static int lock(pthread_mutex_t *mutex)
{
    int error = pthread_mutex_lock(mutex);
    thread.locks_held += error == 0;
    return error;
}

static int unlock(pthread_mutex_t *mutex)
{
    int error = pthread_mutex_unlock(mutex);
    thread.locks_held -= thread.locks_held > 0;
    thread.fewest_locks = (unsigned)lull_min(thread.fewest_locks, thread.locks_held);
    thread.locks_kept = (unsigned)lull_min(thread.locks_kept, thread.locks_held);
    if (thread.owes_step) {
        step_unless_locked();
    }
    return error;
}

/* Some builds yield after each pass of a wait, and in loops that make none. */
static int yield(void)
{
    if (!thread.has_polled) {
        step_unless_locked();
    } else if (LULL_UNLIKELY(LULL_GET(&lull_mpi_baseline) == LULL_BASELINE_SPIN)) {
        LULL_SET(&lull_mpi_baseline, LULL_BASELINE_YIELD);
    }
    thread.has_polled = false;
    return thread.has_waited ? 0 : sched_yield();
}

static bool hook(const struct lull_object *library, long release)
{
    progress_worker = (unsigned (*)(void *))lull_mpi_function("ucp_worker_progress");
    bool has_ucx = progress_worker != NULL &&
                   lull_hook_import(library, "ucp_worker_progress", (lull_function)poll_worker);
    bool has_fabric = lull_fabric_hook(library, end_fabric_poll);
    if (!has_ucx && !has_fabric) {
        return false;
    }
    if (has_ucx && release < LULL_MPI_RELEASE(5, 0)) {
        lull_mpich4_mend_finalize(library);
    }
    if (has_ucx && release >= LULL_MPI_RELEASE(4, 3)) {
        lull_mpich5_mend_any_source(library);
    }
    lull_hook_import(library, "memcpy", (lull_function)copy);
    lull_hook_import(library, "pthread_mutex_unlock", (lull_function)unlock);
    lull_hook_import(library, "pthread_mutex_lock", (lull_function)lock);
    lull_hook_import(library, "sched_yield", (lull_function)yield);
    return true;
}

/* A test of a request that is not complete makes a pass. This one belongs to no communicator. */
static void *request; /* room for the handle of any ABI */
static int (*test)(void **request, int *flag, void *status);

static int do_nothing(void)
{
    return LULL_MPI_SUCCESS;
}

static void begin_passes(void)
{
    typedef int (*callback)(void);
    test = (int (*)(void **, int *, void *))lull_mpi_function("PMPI_Test");
    ((int (*)(callback, callback, callback, void *, void **))lull_mpi_function(
        "PMPI_Grequest_start"))(do_nothing, do_nothing, do_nothing, NULL, &request);
}

static void make_pass(void)
{
    int flag = 0;
    int status[STATUS_INTS];
    test(&request, &flag, status);
}

static void end_passes(void)
{
    ((int (*)(void *))lull_mpi_function("PMPI_Grequest_complete"))(request);
    ((int (*)(void **))lull_mpi_function("PMPI_Request_free"))(&request);
}

const struct lull_mpi_flavour lull_mpich = {.banner = "MPICH Version:",
                                            .hook = hook,
                                            .begin_passes = begin_passes,
                                            .make_pass = make_pass,
                                            .end_passes = end_passes};
