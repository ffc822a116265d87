/*
 * MPICH exports nothing of its progress engine, so it is watched through what it imports.
 *
 * - Each pass of the ch4 device polls the network: ucp_worker_progress(), or a libfabric queue.
 * - That poll knows nothing of shared memory, but whatever goes through there is copied by
 * memcpy().
 * - With MPI_THREAD_MULTIPLE the poll runs under a mutex that every other thread needs, so the
 *   step is put off until the thread has let go of it. A mutex that it keeps over many passes, as
 *   MPI-IO does its own, is no more free while it spins than while it sleeps.
 */
#include "clock/clock.h"
#include "mpi/fabric.h"
#include "mpi/farewell.h"
#include "mpi/idle.h"
#include "mpi/library.h"

#include <pthread.h>
#include <sched.h>
#include <string.h>

/* The size of an MPI_Status in MPICH's ABI, where a handle is an int. */
enum {
    STATUS_INTS = 5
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
} thread;

static unsigned (*progress_worker)(void *worker);

LULL_INLINE void step_unless_locked(void)
{
    bool waits = lull_mpi_self.call == LULL_MPI_BLOCKING;
    thread.owes_step = waits && thread.locks_held > thread.locks_kept;
    if (waits && !thread.owes_step) {
        lull_mpi_idle_pass();
    }
}

static void end_poll(bool found)
{
    if (thread.locks_held > 0 && ++thread.polls == POLLS_A_STRETCH) {
        thread.locks_kept = thread.fewest_locks;
        thread.fewest_locks = thread.locks_held;
        thread.polls = 0;
    }
    thread.has_polled = true;
    lull_mpi_self.moved |= found;
    step_unless_locked();
}

static unsigned poll_worker(void *worker)
{
    lull_farewell_note(worker);
    unsigned events = progress_worker(worker);
    end_poll(events != 0);
    return events;
}

static void *copy(void *to, const void *from, size_t size)
{
    lull_mpi_self.moved = true;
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

/* Some builds yield after a pass, and in loops that make none. */
static int yield(void)
{
    const struct lull_mpi_thread *self = &lull_mpi_self;
    bool has_polled = thread.has_polled;
    thread.has_polled = false;
    if (self->call == LULL_MPI_OUTSIDE || (self->call == LULL_MPI_TESTING && self->is_working) ||
        (thread.locks_held > thread.locks_kept && !has_polled)) {
        return sched_yield();
    }
    if (!has_polled) {
        step_unless_locked();
    }
    return 0;
}

static bool hook(const struct link_map *library)
{
    progress_worker = (unsigned (*)(void *))lull_mpi_function("ucp_worker_progress");
    bool has_ucx = progress_worker != NULL &&
                   lull_slots_redirect(library, "ucp_worker_progress", (lull_function)poll_worker);
    bool has_fabric = lull_fabric_hook(library, end_poll);
    if (!has_ucx && !has_fabric) {
        return false;
    }
    if (has_ucx) {
        lull_farewell_hook(library);
    }
    lull_slots_redirect(library, "memcpy", (lull_function)copy);
    lull_slots_redirect(library, "pthread_mutex_unlock", (lull_function)unlock);
    lull_slots_redirect(library, "pthread_mutex_lock", (lull_function)lock);
    lull_slots_redirect(library, "sched_yield", (lull_function)yield);
    return true;
}

/* A test of a request that is not complete makes a pass. This one belongs to no communicator. */
static int request;
static int (*test)(int *request, int *flag, void *status);

static int do_nothing(void)
{
    return LULL_MPI_SUCCESS;
}

static void begin_passes(void)
{
    typedef int (*callback)(void);
    test = (int (*)(int *, int *, void *))lull_mpi_function("PMPI_Test");
    ((int (*)(callback, callback, callback, void *, int *))lull_mpi_function(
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
    ((int (*)(int))lull_mpi_function("PMPI_Grequest_complete"))(request);
    ((int (*)(int *))lull_mpi_function("PMPI_Request_free"))(&request);
}

const struct lull_mpi_flavour lull_mpich = {.banner = "MPICH Version:",
                                            .hook = hook,

                                            .begin_passes = begin_passes,
                                            .make_pass = make_pass,
                                            .end_passes = end_passes};
