/*
 * A wait whose loop belongs to someone else. The MPI library, or the program with its calls of
 * MPI_Test, does the looking, and each look that finds nothing is one step of a lull_waiter.
 */
#ifndef LULL_MPI_IDLE_H
#define LULL_MPI_IDLE_H

#include "mpi/board.h"

#include <lull/clock.h>

enum lull_mpi_call {
    LULL_MPI_OUTSIDE, /* in no call that has a wrapper */
    LULL_MPI_BLOCKING,
    LULL_MPI_TESTING
};

struct lull_mpi_thread {
    enum lull_mpi_call call;
    unsigned looks;      /* that have found nothing in this wait; 0 when there is none */
    unsigned free_looks; /* that the next wait makes before its first step, if it is known */
    bool moved;          /* the library has been seen to do something since the last look */
    bool pass_open;      /* Open MPI has begun a pass, and has not called it idle */
    bool is_alone;       /* on its CPU, when it last asked */
    bool is_ending;      /* in a call that may end MPI */
    bool is_working;     /* between its tests */

    /* Telling slow looks from idle ones, in ticks. */
    uint64_t look_start;
    uint64_t usual_look;
    unsigned cold_looks;

    /* For lull_mpi_idle_ns(), in ticks. */
    uint64_t last_look_end;
    uint64_t idle;

    /* Sleeping. */
    struct lull_sleepers *own_bell; /* what it sleeps on if not on the board, or NULL */
    struct lull_sleepers *entered;  /* or NULL */
    uint32_t ticket;
    unsigned looks_owed; /* before the next step */
    unsigned vain_wakes;
    bool has_slept;          /* in this wait */
    bool was_rung;           /* in its last nap */
    uint64_t trust_ns;       /* the shortest nap: what rings have earned */
    uint64_t interrupted_ns; /* the length of the last wait, if a slow look in this call ended it */
    uint64_t deaf_until;
    uint64_t awake_until;

    struct lull_companion member;
    struct lull_waiter waiter;
};

extern __attribute__((visibility("hidden"))) LULL_THREAD_LOCAL struct lull_mpi_thread lull_mpi_self;

/* Whether waits are timed for lull_mpi_idle_ns(). It is set before MPI starts. */
extern __attribute__((visibility("hidden"))) bool lull_mpi_keeps_time;

/* Before any of the rest. */
void lull_mpi_idle_prepare(void);

uint64_t lull_mpi_ticks_in(uint64_t ns);

void lull_mpi_look_again(void);

/* The library has made a pass, inside a blocking call, that it does not know to have done work. */
static inline void lull_mpi_idle_pass(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    /* Most passes are in the midst of the free looks. Each nanosecond here adds to the latency. */
    if (self->looks != 0 && self->looks + 1 < self->free_looks && !self->moved &&
        self->waiter.stage == LULL_STAGE_FRESH && !lull_mpi_keeps_time) {
        self->looks++;
    } else {
        lull_mpi_look_again();
    }
}

/* Whether a look took so many ticks that it must have done some work. */
bool lull_mpi_look_was_slow(uint64_t ticks);

/* Counts a look that found nothing. True once there have been enough for a step to follow. */
static inline bool lull_mpi_count_look(unsigned free_looks)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    /* It stops a little above, so that it never wraps. */
    self->looks += self->looks <= free_looks + 1;
    return self->looks > free_looks;
}

/* Spins, yields or sleeps once. */
void lull_mpi_step(void);

/* In place of a look, for a thread that must leave the looking to others: it only sleeps. */
void lull_mpi_stand_by(void);

/* After each look that found nothing, and its step if it had one. */
static inline void lull_mpi_time_look(void)
{
    struct lull_mpi_thread *self = &lull_mpi_self;
    if (LULL_UNLIKELY(lull_mpi_keeps_time) && self->looks != 0) {
        uint64_t now = lull_ticks();
        self->idle += self->looks > 1 && now > self->last_look_end ? now - self->last_look_end : 0;
        self->last_look_end = now;
    }
}

/* The time from the first to the last vain look, over all of the process's finished waits. */
uint64_t lull_mpi_idle_ns(void);

void lull_mpi_finish_wait(void);

static inline void lull_mpi_end_wait(void)
{
    if (lull_mpi_self.looks != 0) {
        lull_mpi_finish_wait();
    }
}

/* Takes the thread out of the census until it next waits. */
void lull_mpi_go_away(void);

/* Returns what to pass to lull_mpi_leave(). */
static inline enum lull_mpi_call lull_mpi_enter(void)
{
    enum lull_mpi_call outer = lull_mpi_self.call;
    lull_mpi_end_wait();
    lull_mpi_self.call = LULL_MPI_BLOCKING;
    return outer;
}

static inline void lull_mpi_leave(enum lull_mpi_call outer)
{
    lull_mpi_self.call = outer;
    lull_mpi_self.interrupted_ns = 0;
    lull_mpi_end_wait();
    lull_board_ring();
}

#endif
