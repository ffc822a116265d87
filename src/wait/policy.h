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
    LULL_PEER_ELSEWHERE_IN_CROWD /* and other parties to the same wait share this CPU */
};

/* A spin this long costs about what a context switch does, so it risks little anywhere. */
#define LULL_BRIEF_NS (2 * LULL_US)

struct lull_observations {
    enum lull_wait_mode mode;
    enum lull_peer peer;
    uint64_t spent_ns;     /* CPU time that this wait has used */
    uint64_t unyielded_ns; /* the part of it since the last yield */
    uint64_t wake_cost_ns; /* from a notify until a sleeper on another CPU runs */
    uint64_t generous_ns;  /* a larger budget, for a CPU that no stranger wants; or 0 */
    bool crowded;          /* the thread's last yield let another thread run */
    bool stranger;         /* a yield on this CPU lately gave a whole time slice away */
    bool overdue;          /* many of the thread's waits have gone by since it last yielded */
    bool brief_pays;       /* of late, brief spins have ended this thread's waits */
    bool patience_pays;    /* of late, its waits have ended before it had to sleep */
    bool quota_tight;      /* more than a brief spin would be paid for out of the work's time */
};

enum lull_action {
    LULL_SPIN,
    LULL_YIELD,
    LULL_PARK
};

enum lull_action lull_policy_decide(const struct lull_observations *seen);

/* The CPU time that a wait may use before it parks. */
uint64_t lull_policy_budget(uint64_t wake_cost_ns);

/* The same, or the generous one where that applies. */
uint64_t lull_policy_budget_now(const struct lull_observations *seen);

/* How long to park, after waiting so long, when nobody will notify. */
uint64_t lull_policy_nap(uint64_t waited_ns);

/* Whether a way of waiting has been paying: after misses it is left out, for longer each time. */
struct lull_record {
    uint16_t misses; /* in a row */
    uint16_t skips;  /* waits that are still to leave it out */
};

/* Asked once a wait. */
static inline bool lull_record_pays(struct lull_record *record)
{
    if (record->skips == 0) {
        return true;
    }
    record->skips--;
    return false;
}

static inline void lull_record_hit(struct lull_record *record)
{
    *record = (struct lull_record){0};
}

void lull_record_miss(struct lull_record *record);

/* As if it had been missing for long. */
void lull_record_give_up(struct lull_record *record);

#endif
