/* The waiting policy: a pure function from what a waiter has observed to what it does next. */
#ifndef LULL_WAIT_POLICY_H
#define LULL_WAIT_POLICY_H

#include "sys/futex.h"

#include <stdbool.h>
#include <stdint.h>

/* The choices of LULL_WAIT. */
enum lull_wait_mode {
    LULL_WAIT_AUTO,
    LULL_WAIT_SPIN,
    LULL_WAIT_YIELD,
    LULL_WAIT_SLEEP
};

/* Where whoever will end the wait last ran. */
enum lull_peer {
    LULL_PEER_UNKNOWN,
    LULL_PEER_HERE,
    LULL_PEER_ELSEWHERE,
    LULL_PEER_ELSEWHERE_CPU_SHARED /* and other participants in the same wait share this CPU */
};

/*
 * How the code that a wait takes over would have waited without lull. Nobody chose lull for that
 * code, so the wait departs from its baseline only on evidence that this helps.
 */
enum lull_baseline {
    LULL_BASELINE_NONE,
    LULL_BASELINE_SPIN,
    LULL_BASELINE_YIELD
};

/* A spin this long costs about what a context switch does, so it risks little anywhere. */
#define LULL_BRIEF_NS (2 * LULL_US)

/* How long a thread that is getting on keeps a CPU that it shares: some twenty or more context
 * switches. */
#define LULL_TURN_NS (50 * LULL_US)

struct lull_observations {
    enum lull_wait_mode mode;
    enum lull_baseline baseline;
    enum lull_peer peer;
    uint64_t waited_ns;    /* since this wait began */
    uint64_t spent_ns;     /* CPU time that it has used */
    uint64_t unyielded_ns; /* the part of that since the last yield */
    uint64_t turn_ns;      /* since the thread last yielded, in this wait or an earlier one */
    uint64_t wake_cost_ns; /* from a notify until a sleeper on another CPU runs */
    bool distant;          /* the peer is on another host */
    bool crowded;          /* the thread's last yield let another thread run */
    bool cpu_shared;       /* it takes turns on this CPU with another thread that waits in lull */
    bool cpu_computing;    /* such threads spend much of this CPU's time on work between waits */
    bool foreign_load;     /* something else lately took this CPU for a whole time slice */
    bool overdue;          /* many of the thread's waits have gone by since it last yielded */
    bool first_spin_pays;  /* of late, waits at this place have ended in their first spin */
    bool patience_pays;    /* of late, they have ended before it was time to sleep */
    bool quota_tight;      /* spinning is paid for out of the work's time */
    bool quota_spent;      /* and the share of that quota which spinning may have is used up */
};

enum lull_action {
    LULL_SPIN,
    LULL_YIELD,
    LULL_SLEEP
};

enum lull_action lull_policy_decide(const struct lull_observations *seen);

/* The CPU time that a wait may use before it sleeps, unless a baseline entitles it to more. */
uint64_t lull_policy_budget(const struct lull_observations *seen);

/* How long the spin that opens a wait may last, before the wait gives its CPU to others. */
uint64_t lull_policy_first_spin(const struct lull_observations *seen);

/* How long a wait with a baseline may last before it sleeps, even if nothing else calls for that.
 */
uint64_t lull_policy_patience(const struct lull_observations *seen);

/* How long to sleep, after waiting so long, when nobody will notify. */
uint64_t lull_policy_timed_sleep(uint64_t waited_ns);

/* The same for a wait with a baseline, which may be only a few percent late. */
uint64_t lull_policy_baseline_sleep(uint64_t waited_ns, bool expects_notify);

#endif
