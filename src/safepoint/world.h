/*
 * A world and its mutators, and why no mutator runs while the world is stopped.
 *
 * All that a requester and a mutator agree on is in the mutator's word, which is only ever changed
 * by seq_cst read-modify-writes. Each so pairs with the one before it: what a mutator did before
 * it became HELD is visible to the requester, and what the requester did to the released mutator.
 *
 *     0 --requester--> ASKED --the mutator, or a claim--> HELD --requester--> 0
 *
 * A stop is complete when no word is ASKED. A mutator that finds itself HELD does not run on.
 *
 * A thread in a native region cannot answer, so the requester claims it:
 *
 *     mutator                          requester
 *     store is_native                  set ASKED
 *     the light fence                  the heavy fence
 *     if the word is not 0: answer     if is_native: change ASKED to HELD
 *
 * On entering, the mutator answers or the requester sees it inside. On leaving, the requester sees
 * it outside, or it finds its word set and waits. If both act, one wins the change to HELD. The
 * heavy fence is needed only to claim, to signal or to sleep, so most stops of polling threads
 * go without.
 *
 * A signal is sent under SENDING, which is set only on an ASKED word whose thread cannot enter a
 * native region without noticing. That thread waits for SENT and takes the signal before it goes
 * in, so none arrives inside. Detaching does the same, so none goes to a thread id that is reused.
 *
 * Mutators are never unlinked or freed before their world, so anyone may walk them with no lock. A
 * thread that attaches sets JOINING and then reads `is_stopping`; a requester sets `is_stopping`
 * and then reads the words. So the thread waits for the resume, or the stop sees and asks it.
 *
 * Checked by tests/models/spin/safepoint.pml and tests/models/relacy/safepoint.c.
 */
#ifndef LULL_SAFEPOINT_WORLD_H
#define LULL_SAFEPOINT_WORLD_H

#include "safepoint/turn.h"
#include "sys/frame.h"
#include "trace/trace.h"
#include "wait/arrivals.h"
#include "wait/idle.h"

#include <lull/safepoint.h>

#include <sys/types.h>

/* The bits of a mutator's word. */
#define LULL_ASKED 0x1U       /* a requester waits for it */
#define LULL_HELD 0x2U        /* it counts as stopped, and its place stands still */
#define LULL_PARKED 0x4U      /* it is waiting to be released, or has not yet noticed that it is */
#define LULL_AWAKE 0x8U       /* and has not gone to sleep */
#define LULL_SENDING 0x10U    /* a signal is being sent to it */
#define LULL_SENT 0x20U       /* one was sent, and it has not made sure of taking it */
#define LULL_STALE_CODE 0x40U /* it must refetch its instructions */
#define LULL_VACANT 0x80U     /* no thread is attached here */
#define LULL_JOINING 0x100U   /* but one is waiting to be */
#define LULL_DEAF 0x200U      /* it has not polled since its last signal; only a poll looks */

/* Where a mutator stopped. It writes this before it can be HELD, and never while it is. */
struct lull_place {
    struct lull_call_frame frame;
    void *context; /* instead of the frame, or NULL */
    const void *stack_low;
    const void *stack_high;
    lull_mutator_state state;
};

/* What is reported of a thread that missed a deadline, copied since the thread runs on. */
struct lull_lateness {
    bool is_late;
    pid_t thread;
    void *data;
    const void *address;
};

struct lull_mutator {
    /* All that a stop reads or writes of each thread. */
    LULL_OWN_LINE _Atomic uint32_t word;
    atomic_bool is_native;
    atomic_bool is_signal_pending;
    atomic_bool is_modest; /* it has a low priority, so others should not wait for it */
    atomic_uint carried;   /* stops in a row that found it still parked */
    atomic_int cpu;        /* where it was last seen */
    unsigned home;         /* in the world's `arrivals`; only requesters use it */
    _Atomic pid_t thread;
    _Atomic(const void *) refused_at; /* where this stop's last signal found it */
    lull_mutator *next;               /* in the world; it never changes */
    lull_world *world;
    atomic_bool is_taken;

    /* The thread's own, some of it shared with its signal handler. */
    LULL_OWN_LINE atomic_uint native_depth;
    atomic_uint no_interrupt_depth;
    atomic_bool was_put_off; /* a signal came in a no-interrupt region */
    _Atomic(const void *) stack_low;
    _Atomic(const void *) stack_high;
    _Atomic(void *) data;
    struct lull_place place;
    const void *first_stack_low;
    const void *first_stack_high;
    _Atomic(lull_mutator *) sibling; /* the same thread's, in another world */
    uint64_t priority_read_at;

    struct lull_lateness lateness; /* belongs to whoever has the turn */
};

_Static_assert(offsetof(struct lull_mutator, word) == 0, "lull_safepoint() reads it there");
LULL_ASSERT_APART(struct lull_mutator, word, native_depth);

enum {
    LULL_GATES = 64,
    LULL_ARRIVAL_ROWS = 256, /* CPUs whose numbers differ by this many share a row */
    LULL_WORLD_COUNTERS = LULL_WORLD_LONGEST_RESUME_NS + 1
};

/* Whether a stopped thread may do the requester's work for it. */
enum lull_help {
    LULL_HELP_CLOSED,
    LULL_HELP_OPEN,
    LULL_HELP_BUSY
};

struct lull_world {
    /* Read-mostly. */
    LULL_OWN_LINE lull_world_options options;
    _Atomic(lull_mutator *) mutators;
    pid_t process;
    unsigned generation;        /* lull_fork_count when it was created */
    atomic_bool has_stale_code; /* some resume has left it to the threads to refetch */

    LULL_OWN_LINE struct lull_turn turn;
    atomic_uint attached;

    /* Written by whoever has the turn, and read by the threads that it stops. */
    LULL_OWN_LINE atomic_bool is_stopping; /* from the first ask to the resume; not in handshakes */
    atomic_int requester_cpu;
    _Atomic(lull_mutator *) requester;
    _Atomic uint64_t asked_at;

    /* Written by each thread that answers. */
    LULL_OWN_LINE atomic_int missing; /* asks less answers, each counted after it is made */
    atomic_uint sleeps;               /* at the gates, since the request began */
    _Atomic pid_t last_thread;
    struct lull_eventcount requester_sleep;
    _Atomic(enum lull_help) help;
    _Atomic(lull_mutator *) deputy;

    /*
     * For each CPU, how many running threads the last stop has asked there, and how many of those
     * have stopped. The phase is `asked_at`. This decides only which threads may spin.
     */
    struct lull_cpu_arrivals arrivals[LULL_ARRIVAL_ROWS];

    /* Written around a resume. */
    LULL_OWN_LINE _Atomic uint64_t owed_gates;
    _Atomic uint64_t resumed_at;
    _Atomic uint64_t resume_counted_until; /* 0 if the last release was not a resume */

    /* Whoever has the turn keeps these to itself. */
    LULL_OWN_LINE atomic_bool is_stopped;
    bool has_shared_cpus;
    struct lull_trace_stop record;

    LULL_OWN_LINE _Atomic uint64_t counters[LULL_WORLD_COUNTERS];
    struct lull_trace_probe probe;

    struct {
        LULL_OWN_LINE struct lull_eventcount sleepers;
        atomic_int cpu; /* of the last thread to sleep here */
    } gates[LULL_GATES];
};

LULL_ASSERT_APART(struct lull_world, mutators, turn);
LULL_ASSERT_APART(struct lull_world, is_stopping, missing);
LULL_ASSERT_APART(struct lull_world, missing, owed_gates);

/* The mutators of a request: `only`, or if that is NULL, all. The load pairs with an attach. */
#define LULL_EACH_MUTATOR(mutator, world, only)                                                    \
    for (lull_mutator * (mutator) = (only) != NULL ? (only) : atomic_load(&(world)->mutators);     \
         (mutator) != NULL; (mutator) = (only) != NULL ? NULL : (mutator)->next)

static inline void lull_world_count(lull_world *world, lull_world_counter counter, uint64_t amount)
{
    atomic_fetch_add_explicit(&world->counters[counter], amount, memory_order_relaxed);
}

/* Raises one of the LONGEST counters to `ns`. */
void lull_world_count_longest(lull_world *world, lull_world_counter counter, uint64_t ns);

/* Counts the time until now towards the last resume. */
void lull_world_count_resume(lull_world *world);

/* Returns -ECHILD, with a sentence, in a child of the process that created the world. */
int lull_world_check_process(const lull_world *world);

#endif
