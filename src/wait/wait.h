/*
 * One wait in progress: it gathers the observations, asks the policy, and spins or yields. Every
 * wait in lull is one of these. wait/idle.h adds the sleeping; a client that sleeps on something
 * else than one eventcount does that itself:
 *
 *     lull_wait_begin(&wait, options);
 *     while (!ready()) {
 *         step = lull_wait_step(&wait);
 *         if (step == LULL_STEP_TIMEOUT) return lull_fail_timeout();
 *         if (step == LULL_STEP_SLEEP) { sleep; lull_wait_record_sleep(&wait); }
 *     }
 *     lull_wait_end(&wait);
 *
 * Clients say what they know in the options, and write nothing else. Async-signal-safe; errno is
 * kept.
 */
#ifndef LULL_WAIT_WAIT_H
#define LULL_WAIT_WAIT_H

#include "sys/cpu.h"
#include "sys/error.h"
#include "sys/thread.h"
#include "trace/trace.h"
#include "wait/callback.h"
#include "wait/eventcount.h"
#include "wait/history.h"
#include "wait/occupancy.h"
#include "wait/policy.h"

#include <lull/wait.h>

/* Says where the peer is, seen from `cpu`. */
typedef enum lull_peer (*lull_locate_fn)(void *arg, int cpu);

static inline enum lull_peer lull_peer_on(int peer_cpu, int cpu)
{
    if (peer_cpu < 0) {
        return LULL_PEER_UNKNOWN;
    }
    return peer_cpu == cpu ? LULL_PEER_HERE : LULL_PEER_ELSEWHERE;
}

/* What a client knows of its wait. Zero is the default in all but the first two. */
struct lull_wait_options {
    uint64_t deadline;
    uintptr_t site;                     /* waits at one place share their history */
    struct lull_eventcount *eventcount; /* that is notified of what the wait is for */
    lull_locate_fn locate;
    void *locate_arg;
    const char *name; /* of the call that waits, for the trace */
    enum lull_baseline baseline;
    bool is_remote;   /* the peer is on another host */
    bool is_urgent;   /* others stand still meanwhile, so it must not stop to read files */
    bool is_measured; /* its CPU time is counted, as if it were traced */
    /*
     * Another library makes the polls. One poll may not check everything, or may do work and not
     * say so. Notifications may be missing, or be meant for other waits.
     */
    bool is_opaque;
};

enum lull_step {
    LULL_STEP_POLL,
    LULL_STEP_SLEEP,
    LULL_STEP_TIMEOUT
};

/* How far a wait has come. */
enum lull_stage {
    LULL_STAGE_FRESH,
    LULL_STAGE_EAGER, /* spinning because that has worked of late, before it observes anything */
    LULL_STAGE_FIRST_SPIN,
    LULL_STAGE_PATIENT, /* spinning or yielding after that */
    LULL_STAGE_SLEEPING
};

/* The state of wait/idle.c, from the first decision to sleep. */
struct lull_sleep_state {
    uint32_t ticket;
    unsigned vain_wakeups;
    uint64_t ignore_until; /* notifications */
    uint64_t worked_at;    /* when the polls last seemed to have done work, or 0 */
    uint64_t woke_at;      /* or 0 */
    bool has_polled;       /* enough for a sleep to follow, once polls_left has run out */
    bool has_listened;     /* its last sleep was on the eventcount */
    bool was_notified;     /* and that ended it */
};

struct lull_wait {
    unsigned polls_left; /* before the next decision */
    enum lull_stage stage;
    bool expired;
    bool has_entered; /* the eventcount */
    bool traced;      /* it was traced or measured at its first step */
    bool traces_end;  /* and its end is of interest */
    int hint;
    uint64_t now; /* when it last read the clock, or 0 */
    struct lull_wait_options options;
    /* The rest is set by the first step. */
    unsigned history;        /* the number of its place's entry */
    enum lull_action action; /* the last one */
    unsigned polls;          /* in the last slice of spinning */
    bool quota_asked;
    uint64_t start;
    uint64_t late_ns; /* how long before the end of its last sleep it could have gone on */
    struct lull_observations seen;
    struct lull_sleep_state sleep;
    /* Set only if it is traced; see wait/tracing.c. */
    bool sampled;
    uint64_t sleep_ns;
    uint64_t cpu_at_leaving;
};

/* What a thread's waits have learnt about its CPU, wherever they were. */
struct lull_wait_thread {
    struct lull_participant participant;
    uint64_t yielded_at;
    unsigned unyielded; /* waits since it last yielded, or was due to */
    unsigned hint;      /* the CPU plus one */
    bool crowded;
    bool saw_foreign_load;
};

extern __attribute__((visibility("hidden")))
LULL_THREAD_LOCAL struct lull_wait_thread lull_wait_thread;

LULL_INLINE void lull_wait_begin(struct lull_wait *wait, struct lull_wait_options options)
{
    wait->polls_left = 0;
    wait->stage = LULL_STAGE_FRESH;
    wait->expired = options.deadline == 0;
    wait->has_entered = false;
    wait->traced = false;
    wait->traces_end = false;
    wait->hint = (int)(lull_wait_thread.hint - 1);
    wait->now = 0;
    wait->options = options;
    lull_wait_thread.hint = 0;
}

enum lull_step lull_wait_decide(struct lull_wait *wait);

/* Call it after each poll that found nothing. A timeout follows a poll made after the deadline. */
static inline enum lull_step lull_wait_step(struct lull_wait *wait)
{
    if (wait->polls_left == 0) {
        return lull_wait_decide(wait);
    }
    wait->polls_left--;
    /* Another library's poll is long enough, and pauses by itself if it needs to. */
    if (!wait->options.is_opaque) {
        lull_cpu_relax();
    }
    return LULL_STEP_POLL;
}

/* In place of a step, for a thread with nothing to spin for: the wait sleeps from now on. */
void lull_wait_stop_spinning(struct lull_wait *wait);

/* Brings wait->now up to date, and returns it. */
static inline uint64_t lull_wait_read_clock(struct lull_wait *wait)
{
    wait->now = lull_now();
    return wait->now;
}

/*
 * Pauses between two polls of a stream of events. A consumer right behind its producer takes each
 * cache line just before the producer writes it, and both then run at a fraction of their speed.
 */
void lull_wait_for_batch(void);

/* When to end a sleep on descriptors: at `until`, or sooner if it is to time a wake-up. */
uint64_t lull_wait_descriptor_deadline(const struct lull_wait *wait, uint64_t until);

/* Sleeps until `until`, a wake or a signal, while the word holds `expected`. */
void lull_wait_sleep(struct lull_wait *wait, _Atomic uint32_t *word, uint32_t expected, bool shared,
                     uint64_t until);

/* Accounts for a sleep that the caller made itself, starting at wait->now. */
void lull_wait_record_sleep(struct lull_wait *wait);

/* Records how a wait that is past its eager stage has ended. */
void lull_wait_update_history(struct lull_wait *wait);

LULL_PRIVATE void lull_wait_trace_end(struct lull_wait *wait, bool timed_out);

/* The poll found something. The wait may go on, and then starts afresh with the same options. */
static inline void lull_wait_end(struct lull_wait *wait)
{
    if (LULL_UNLIKELY(wait->traces_end)) {
        lull_wait_trace_end(wait, false);
    }
    if (wait->stage > LULL_STAGE_EAGER) {
        lull_wait_update_history(wait);
        if (wait->has_entered) {
            wait->has_entered = false;
            lull_eventcount_leave(wait->options.eventcount);
        }
    }
    wait->polls_left = 0;
    wait->stage = LULL_STAGE_FRESH;
}

#endif
