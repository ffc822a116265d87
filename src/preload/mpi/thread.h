/*
 * A thread inside the MPI library. The wrappers say what kind of call it is in, and the library's
 * hooks say whether each poll found work. In a blocking call those polls are the loop of one of
 * lull's waits, which decides all the rest.
 */
#ifndef LULL_MPI_THREAD_H
#define LULL_MPI_THREAD_H

#include "preload/common/engage.h"
#include "wait/idle.h"
#include "wait/nonblocking.h"

enum lull_mpi_call {
    LULL_MPI_OUTSIDE, /* in no call that has a wrapper */
    LULL_MPI_NONBLOCKING,
    LULL_MPI_FLUSHING, /* treated as nonblocking, until it turns out to wait */
    LULL_MPI_BLOCKING
};

struct lull_mpi_thread {
    enum lull_mpi_call call;
    unsigned idle_polls; /* since the call began or the library did work, up to a few */
    bool is_waiting;     /* `wait` has begun */
    bool is_ending;      /* in a call that may end MPI */
    const char *name;    /* of the call */
    const void *call_site;
    uint64_t following_since;               /* see openmpi_followers.c */
    struct lull_eventcount *own_eventcount; /* the progress thread's, or NULL */
    struct lull_poller poller;
    struct lull_wait wait;
};

extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL struct lull_mpi_thread lull_mpi_self;

/* How the library would wait by itself; LULL_BASELINE_NONE while lull has not engaged. */
extern __attribute__((visibility("hidden"))) _Atomic(enum lull_baseline) lull_mpi_baseline;

/* Whether it yields by itself in a nonblocking call that finds nothing. */
extern __attribute__((visibility("hidden"))) atomic_bool lull_mpi_polls_yield;

/*
 * NULL, or how to switch the library's hooks off and on. They cost as much as a test itself, and
 * tests do not need them, so they are off from some point in a loop of tests until any other call.
 */
extern __attribute__((visibility("hidden"))) _Atomic(void (*)(bool is_on)) lull_mpi_switch_hooks;
extern __attribute__((visibility("hidden"))) atomic_bool lull_mpi_hooks_are_off;

void lull_mpi_set_hooks(bool is_on);

static inline void lull_mpi_need_hooks(void)
{
    if (LULL_UNLIKELY(LULL_GET(&lull_mpi_hooks_are_off))) {
        lull_mpi_set_hooks(true);
    }
}

/*
 * Wakes the host's sleepers, since this thread may have sent them something. A fence here would
 * wait for the message's stores and halve the message rate. So a message can still be leaving this
 * CPU when the check finds no sleeper; the sleeper's many polls before it sleeps outlast that.
 */
static inline void lull_mpi_notify(void)
{
    if (LULL_UNLIKELY(lull_eventcount_has_sleepers(lull_host_eventcount))) {
        lull_eventcount_wake_all(lull_host_eventcount);
    }
}

static inline void lull_mpi_end_wait(void)
{
    if (lull_mpi_self.is_waiting) {
        lull_mpi_self.is_waiting = false;
        lull_wait_end(&lull_mpi_self.wait);
    }
}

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
 * What remains of an enclosing call then runs as it would without lull. So a call that an error
 * handler has left by a jump misleads the hooks only until the next one.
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

/* The library has done some work. */
static inline void lull_mpi_progress(void)
{
    lull_mpi_self.idle_polls = 0;
}

void lull_mpi_check_turn(void);

/* After a poll that must not block: it may yield to a rank that is queued on this CPU. */
static inline void lull_mpi_take_turns(void)
{
    if (LULL_UNLIKELY(lull_poller_is_due(&lull_mpi_self.poller))) {
        lull_mpi_check_turn();
    }
}

/* For a wait in the thread's present call. */
struct lull_wait_options lull_mpi_wait_options(void);

bool lull_mpi_idle_slowly(unsigned uncertain_polls);

/* Whether the call is likely to return after one poll, whatever that finds. */
static inline bool lull_mpi_is_brief(enum lull_mpi_call call)
{
    return call == LULL_MPI_NONBLOCKING || call == LULL_MPI_FLUSHING;
}

/* Whether this is the first poll of such a call, which leaves everything to its wrapper. */
static inline bool lull_mpi_skip_first_poll(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (lull_mpi_is_brief(self->call) && self->idle_polls == 0) {
        self->idle_polls = 1;
        return true;
    }
    return false;
}

/*
 * A poll has found nothing. The first `uncertain_polls` of a wait may not have checked everything.
 * Returns whether lull has done the waiting; if not, the library is to do what it would have.
 */
static inline bool lull_mpi_idle(unsigned uncertain_polls)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (self->call != LULL_MPI_BLOCKING || self->idle_polls == 0 || !self->is_waiting) {
        return lull_mpi_idle_slowly(uncertain_polls);
    }
    lull_wait_idle(&self->wait);
    return true;
}

/* In place of a poll, for a thread that must leave the polling to others: it only sleeps. */
void lull_mpi_stand_by(void);

#endif
