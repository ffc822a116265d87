/*
 * The state of a thread inside the MPI library. The wrappers record what kind of call the thread is
 * in, and the library's hooks report whether each poll found work. In a blocking call, the
 * library's polling loop serves as the loop of a lull wait, and that wait decides when to spin,
 * yield or sleep.
 */
#ifndef LULL_MPI_THREAD_H
#define LULL_MPI_THREAD_H

#include "preload/common/activation.h"
#include "wait/idle.h"
#include "wait/nonblocking.h"

enum lull_mpi_call {
    LULL_MPI_OUTSIDE, /* not in any wrapped call */
    LULL_MPI_NONBLOCKING,
    LULL_MPI_FLUSHING, /* treated as nonblocking, until it is found to wait */
    LULL_MPI_BLOCKING
};

struct lull_mpi_thread {
    enum lull_mpi_call call;
    unsigned idle_polls; /* empty polls since the call began or did work; it saturates */
    bool is_waiting;     /* `wait` has begun */
    const char *name;    /* the name of the call, for the trace */
    const void *call_site;
    uint64_t following_since; /* when it began to sleep as an Open MPI follower, or 0 */
    struct lull_eventcount *own_eventcount; /* set only in the progress thread */
    struct lull_poller poller;
    struct lull_wait wait;
};

extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL struct lull_mpi_thread lull_mpi_self;

/* How the library would wait without lull. It is LULL_BASELINE_NONE until lull is activated. */
extern __attribute__((visibility("hidden"))) _Atomic(enum lull_baseline) lull_mpi_baseline;

/* Whether the library would yield, without lull, in a nonblocking call that finds nothing. */
extern __attribute__((visibility("hidden"))) atomic_bool lull_mpi_polls_yield;

/*
 * Wakes the ranks that sleep on this host, because this thread may have sent them a message. There
 * is no fence before the check: one would wait for the message's stores and halve the message rate.
 * So the message may still be in this CPU's store buffer when the check finds no sleeping thread. A
 * receiver polls many times between announcing its sleep and sleeping, which takes longer than the
 * buffer needs to drain.
 */
static inline void lull_mpi_notify(void)
{
    lull_eventcount_notify(lull_host_eventcount);
}

static inline void lull_mpi_end_wait(void)
{
    if (lull_mpi_self.is_waiting) {
        lull_mpi_self.is_waiting = false;
        lull_wait_end(&lull_mpi_self.wait);
    }
}

/* Records the start of a call. `name` and `call_site` matter only for a call that may block. */
static inline void lull_mpi_enter(enum lull_mpi_call call, const char *name, const void *call_site)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    self->call = call;
    self->idle_polls = 0;
    if (call != LULL_MPI_NONBLOCKING) {
        self->name = name;
        self->call_site = call_site;
        self->following_since = 0;
    }
}

/*
 * This does not restore the state of an enclosing call, whose remainder then runs as it would
 * without lull. In return, if an error handler jumps out of a call, the state is wrong only until
 * the next call.
 */
static inline void lull_mpi_leave(enum lull_mpi_call call)
{
    lull_mpi_self.call = LULL_MPI_OUTSIDE;
    lull_mpi_self.idle_polls = 0;
    lull_mpi_notify();
    if (call != LULL_MPI_NONBLOCKING) {
        lull_mpi_end_wait();
    }
}

/* Records that the library has done some work. */
static inline void lull_mpi_progress(void)
{
    lull_mpi_self.idle_polls = 0;
}

/* The slow path of lull_mpi_maybe_yield(). It also switches the hooks off, in a loop of tests. */
void lull_mpi_check_yield(void);

/* Call it after a poll that must not block. It may yield to a rank that is queued on this CPU. */
static inline void lull_mpi_maybe_yield(void)
{
    if (LULL_UNLIKELY(lull_poller_is_due(&lull_mpi_self.poller))) {
        lull_mpi_check_yield();
    }
}

/* Returns the options for a wait inside the thread's current MPI call. */
struct lull_wait_options lull_mpi_wait_options(void);

/* The part of lull_mpi_idle() that runs until a wait has begun. */
bool lull_mpi_idle_slow_path(unsigned partial_polls);

/* Whether the call is likely to return after one poll, whatever that finds. */
static inline bool lull_mpi_polls_once(enum lull_mpi_call call)
{
    return call == LULL_MPI_NONBLOCKING || call == LULL_MPI_FLUSHING;
}

/*
 * Returns true, and counts the poll, if this is the first poll of such a call. The hook then has
 * nothing to do, because the wrapper notifies and yields afterwards.
 */
static inline bool lull_mpi_skip_first_poll(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (lull_mpi_polls_once(self->call) && self->idle_polls == 0) {
        self->idle_polls = 1;
        return true;
    }
    return false;
}

/*
 * Call it after a poll that found nothing. The first `partial_polls` of a wait may not have checked
 * every source, so no wait begins on them. Returns true if lull has taken over the waiting, and
 * false if the library should do what it would do without lull.
 */
static inline bool lull_mpi_idle(unsigned partial_polls)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (self->call != LULL_MPI_BLOCKING || self->idle_polls == 0 || !self->is_waiting) {
        return lull_mpi_idle_slow_path(partial_polls);
    }
    lull_wait_idle(&self->wait);
    return true;
}

/* Takes the place of a poll in a thread that must leave polling to others. It never spins. */
void lull_mpi_sleep_without_polling(void);

#endif
