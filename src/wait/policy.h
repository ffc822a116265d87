/* The waiting policy: a pure function from what a waiter has observed to what it does next. */
#ifndef LULL_WAIT_POLICY_H
#define LULL_WAIT_POLICY_H

#include "sys/nanoseconds.h"

#include <stdbool.h>

/* The values of LULL_WAIT, in the order of sys/settings.c. */
enum lull_wait_mode {
    LULL_WAIT_AUTO,
    LULL_WAIT_SPIN,
    LULL_WAIT_YIELD,
    LULL_WAIT_SLEEP
};

/* Where the peer last ran. The peer is the thread that will end the wait. */
enum lull_peer {
    LULL_PEER_UNKNOWN,
    LULL_PEER_HERE,
    LULL_PEER_ELSEWHERE,
    LULL_PEER_ELSEWHERE_CPU_SHARED, /* and other threads in the same wait share this CPU */
    /* The peer is the owner of a lock, of which more is known; see wait/owner.h. */
    LULL_PEER_RUNNING, /* on another CPU */
    LULL_PEER_NOT_RUNNING
};

/*
 * The baseline is how code that lull has taken over, such as an MPI library's wait loop, would have
 * waited by itself. The authors of that code did not choose lull, so a wait deviates from its
 * baseline only on evidence that this helps.
 */
enum lull_baseline {
    LULL_BASELINE_NONE,
    LULL_BASELINE_SPIN,
    LULL_BASELINE_YIELD,
    LULL_BASELINE_TEAM /* it would spin for some milliseconds and then sleep, as OpenMP does */
};

/* A spin this long costs about what a context switch does, so it risks little anywhere. */
#define LULL_BRIEF_SPIN_NS (2 * LULL_US)

/*
 * How long a thread that is making progress keeps a shared CPU before it yields. This is the time
 * of twenty or more context switches.
 */
#define LULL_QUANTUM_NS (50 * LULL_US)

/*
 * How long a team's wait spins, unless longer waits at its site have been ending soon. This is 6%
 * of a serial phase of 5 ms.
 */
#define LULL_TEAM_SPIN_NS (300 * LULL_US)

/* The most that lull_policy_long_budget() returns. So a wait for a 1 kHz event sleeps. */
#define LULL_MAX_LONG_BUDGET_NS (800 * LULL_US)

struct lull_observations {
    enum lull_wait_mode mode;
    enum lull_baseline baseline;
    enum lull_peer peer;
    uint64_t waited_ns;           /* time since this wait began */
    uint64_t spent_ns;            /* CPU time that this wait has used */
    uint64_t spun_since_yield_ns; /* the part of `spent_ns` since the last yield */
    uint64_t since_yield_ns;      /* time since the last yield, in this wait or an earlier one */
    uint64_t wake_cost_ns;        /* time from a wake until a sleeper on another CPU runs */
    uint64_t stacking_credit_ns;  /* see wait/stacking.h */
    bool peer_is_remote;          /* the peer is on another host */
    bool is_spare;                /* another waiter is awake, and either of them will do */
    bool yield_switched;          /* the thread's last yield let another thread run */
    bool cpu_wanted;              /* so did the yields before that one */
    bool cpu_shared;              /* another thread that waits in lull shares this CPU */
    bool cpu_computing;           /* such threads spend much of this CPU's time working */
    bool is_starved;              /* its yields keep giving others far more time than it gets */
    bool foreign_load;            /* something else recently took this CPU for a time slice */
    bool yield_overdue;           /* the thread has made many waits since it last yielded */
    bool try_first_spin;          /* recent waits at this site ended in their first spin */
    bool try_staying_awake;       /* recent waits at this site ended before they had to sleep */
    bool long_waits_end_soon;     /* see struct lull_history */
    bool try_long_spin;           /* recent waits at this site ended within the long budget */
    bool quota_tight;             /* spinning would use CPU quota that the work needs */
    bool quota_exhausted;         /* the share of a tight quota that spinning may use is gone */
};

enum lull_action {
    LULL_SPIN,
    LULL_YIELD,
    LULL_SLEEP
};

enum lull_action lull_policy_decide(const struct lull_observations *observed);

/* The CPU time that a wait may use before it sleeps. A wait with a baseline may use more. */
uint64_t lull_policy_budget(const struct lull_observations *observed);

/* The same on a CPU that no work needs, for a wait that is likely to end within it. */
uint64_t lull_policy_long_budget(const struct lull_observations *observed);

/* Whether only waiters want the CPU, and it is known where the peer runs. */
bool lull_policy_allows_long_budget(const struct lull_observations *observed);

/* How long a wait's first spin may last before the wait offers its CPU to others. */
uint64_t lull_policy_first_spin(const struct lull_observations *observed);

/* How long a wait with a baseline may last before it sleeps, if it has no other reason to. */
uint64_t lull_policy_max_awake(const struct lull_observations *observed);

/* The length of a timed sleep, for a wait that has lasted `waited_ns` and has no notifier. */
uint64_t lull_policy_timed_sleep(uint64_t waited_ns);

/* The same for a wait with a baseline, which may be only a few percent late. */
uint64_t lull_policy_baseline_sleep(uint64_t waited_ns, bool expects_notify);

/*
 * How long one of `waiters` threads may sleep through events that keep waking them all in vain. It
 * has waited for `waited_ns`. The result is a power of two, or 0 if it would save too little.
 */
uint64_t lull_policy_deferral(uint64_t waited_ns, unsigned waiters);

/* How long a sleep may ignore notifications that have come in vain for `futile_ns`. */
uint64_t lull_policy_muted_sleep(uint64_t futile_ns);

/* Whether nothing else wants the CPU, or the quota that spinning would use. */
bool lull_policy_has_cpu_to_spare(const struct lull_observations *observed);

/* The timeout of a sleep on a lock, in case the thread that should end it has been suspended. */
uint64_t lull_policy_lock_sleep(uint64_t waited_ns);

#endif
