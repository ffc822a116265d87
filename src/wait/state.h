/* The options and the state of one wait, which wait.c, idle.c and tracing.c share. */
#ifndef LULL_WAIT_STATE_H
#define LULL_WAIT_STATE_H

#include "wait/eventcount.h"
#include "wait/policy.h"

/* Returns where the peer last ran, relative to `cpu`. */
typedef enum lull_peer (*lull_locate_fn)(void *arg, int cpu);

/*
 * What the caller knows about its wait. `deadline` and `site` are required, and zero is the default
 * in the other fields.
 */
struct lull_wait_options {
    uint64_t deadline;
    uintptr_t site;                     /* waits at one site share their history */
    struct lull_eventcount *eventcount; /* notified when the condition may have changed, or NULL */
    lull_locate_fn locate;
    /* Wakes other waiters in its place, if some are on another futex; see wait/sleep_hook.h. */
    void (*pass_on)(void *arg);
    void *locate_arg; /* passed to both functions */
    const char *name; /* the name of the waiting call, for the trace */
    enum lull_baseline baseline;
    bool is_remote; /* the peer is on another host */
    bool is_urgent; /* others are stalled meanwhile, so it skips file reads and routine yields */
    bool is_spare;  /* another waiter is awake, and either of them will do */
    bool has_long_polls; /* a poll takes about as long as a pause, so the first ones have none */
    bool is_measured;    /* its CPU time is counted even if tracing is off */
    /*
     * The polls are made by another library. One poll may not check everything, or may do work
     * without reporting it. Notifications may be missing, or be meant for other waits.
     */
    bool is_opaque;
};

/* The stages of a wait, in order. A wait may skip any of them. */
enum lull_stage {
    LULL_STAGE_FRESH,      /* no step has been taken yet */
    LULL_STAGE_OPTIMISTIC, /* spinning without observing, since that has worked recently */
    LULL_STAGE_FIRST_SPIN,
    LULL_STAGE_SPIN_OR_YIELD, /* spinning or yielding after the first spin */
    LULL_STAGE_SLEEPING
};

/* The state that wait/idle.c keeps once the wait has decided to sleep. */
struct lull_sleep_state {
    uint32_t ticket; /* from lull_eventcount_enter() */
    unsigned spurious_wakeups;
    uint64_t ignore_until; /* notifications are ignored until this time */
    uint64_t worked_at;    /* when the polls last seemed to have done work, or 0 */
    uint64_t woke_at;      /* when the last sleep ended, or 0 */
    bool has_polled;       /* the next step sleeps, once `polls_left` is 0 */
    bool used_eventcount;  /* the last sleep was on the eventcount */
    bool was_notified;     /* a notification ended the last sleep */
};

struct lull_wait {
    unsigned polls_left; /* polls until the next decision */
    enum lull_stage stage;
    bool expired;     /* the deadline has passed, so the next step times out */
    bool has_entered; /* it has entered the eventcount */
    bool traced;      /* it was traced or measured at its first step */
    bool traces_end;  /* lull_wait_trace_end() must be called */
    int hint;         /* the CPU given to lull_wait_hint(), or -1 */
    uint64_t now;     /* when it last read the clock, or 0 */
    struct lull_wait_options options;
    /* The first step sets the remaining fields. */
    unsigned history;        /* the index of its site's history */
    enum lull_action action; /* the policy's last decision */
    unsigned polls;          /* polls in one burst of spinning */
    bool quota_checked;
    uint64_t start;   /* when it began to observe */
    uint64_t late_ns; /* how much sooner it could have ended without its last sleep */
    struct lull_observations observed;
    struct lull_sleep_state sleep;
    /* These are set only if the wait is traced; see wait/tracing.c. */
    bool sampled; /* its last spin is timed */
    uint64_t sleep_ns;
    uint64_t cpu_before_call; /* the thread's CPU time before a measured yield or sleep, or 0 */
};

#endif
