#include "wait/policy.h"

#include "clock/clock.h"

#define LEAST_BUDGET_NS (20 * LULL_US)
#define MOST_BUDGET_NS (500 * LULL_US)

/* What a network adds to the cost of a wake-up. */
#define ROUND_TRIP_NS (60 * LULL_US)

/* A transfer shows nothing until it is whole, and a mebibyte takes about this long at 20 Gbit/s. */
#define DISTANT_BUDGET_NS (500 * LULL_US)

/* How often a long spin checks, by yielding, that it keeps nobody from the CPU. */
#define PROBE_NS (10 * LULL_US)
#define BASELINE_PROBE_NS (100 * LULL_US)

/*
 * Beside foreign load, a spin uses up the thread's fair share of the CPU, which its work then
 * lacks. After this long, a wake-up is small beside the wait.
 */
#define LOADED_BUDGET_NS (200 * LULL_US)

/* An answer from a peer that first yields to another thread, and gets its CPU straight back. */
#define SHARED_SPIN_NS (10 * LULL_US)

/*
 * How long a wait with a baseline keeps a CPU that nothing else wants. A peer that has been
 * preempted is back within this time. Sleeping sooner would leave the CPU idle, and the scheduler
 * would then move the process that preempted the peer here, to preempt this thread in turn.
 */
#define PATIENCE_NS (20 * LULL_MS)

/*
 * Sleepers that share CPUs wake up unevenly spread over them, and the scheduler takes several
 * milliseconds to mend that.
 */
#define SHARED_PATIENCE_NS (100 * LULL_MS)

/* A shorter sleep costs more CPU than it frees; the longest cost about a thousandth of a CPU. */
#define LEAST_SLEEP_NS (10 * LULL_US)
#define MOST_SLEEP_NS (10 * LULL_MS)
#define MOST_BASELINE_SLEEP_NS (40 * LULL_MS)

uint64_t lull_policy_budget(const struct lull_observations *seen)
{
    uint64_t wake_cost_ns = seen->wake_cost_ns + (seen->distant ? ROUND_TRIP_NS : 0);
    /* Below the cost of a wake-up, two threads that have slept once would sleep on every round. */
    uint64_t budget = lull_min(lull_max(2 * wake_cost_ns, LEAST_BUDGET_NS), MOST_BUDGET_NS);
    return seen->distant && !seen->foreign_load ? lull_max(budget, DISTANT_BUDGET_NS) : budget;
}

/* Whether the CPU would not come back soon after a yield, in a wait with a baseline. */
static bool yields_are_slow(const struct lull_observations *seen)
{
    return seen->foreign_load || (seen->cpu_computing && seen->baseline == LULL_BASELINE_SPIN);
}

uint64_t lull_policy_first_spin(const struct lull_observations *seen)
{
    if (seen->baseline == LULL_BASELINE_NONE) {
        return LULL_BRIEF_NS;
    }
    return seen->cpu_shared && !yields_are_slow(seen) ? SHARED_SPIN_NS : lull_policy_budget(seen);
}

uint64_t lull_policy_patience(const struct lull_observations *seen)
{
    return seen->cpu_shared ? SHARED_PATIENCE_NS : PATIENCE_NS;
}

uint64_t lull_policy_timed_sleep(uint64_t waited_ns)
{
    return lull_min(lull_max(waited_ns / 12, LEAST_SLEEP_NS), MOST_SLEEP_NS);
}

uint64_t lull_policy_baseline_sleep(uint64_t waited_ns, bool expects_notify)
{
    /* Where notifications end the sleeps, short ones would only disturb the CPU's other work. */
    waited_ns = expects_notify ? lull_max(waited_ns, PATIENCE_NS) : waited_ns;
    return lull_min(lull_max(waited_ns / 24, LEAST_SLEEP_NS), MOST_BASELINE_SLEEP_NS);
}

static enum lull_action decide_freely(const struct lull_observations *seen)
{
    if (seen->spent_ns >= lull_policy_budget(seen)) {
        return LULL_SLEEP;
    }
    if (seen->peer == LULL_PEER_HERE) {
        /* The peer cannot run until this thread stops, so any spin is wasted. */
        return seen->foreign_load ? LULL_SLEEP : LULL_YIELD;
    }
    if (seen->peer == LULL_PEER_ELSEWHERE_CPU_SHARED && seen->foreign_load) {
        /* A spin uses up the share of the CPU that lets a woken thread preempt the foreign load. */
        return LULL_SLEEP;
    }
    if (seen->overdue && !seen->foreign_load) {
        /* Two threads that answer each other at once would keep their CPUs from all others. */
        return LULL_YIELD;
    }
    if (seen->foreign_load || (seen->spent_ns < LULL_BRIEF_NS && seen->first_spin_pays)) {
        return LULL_SPIN;
    }
    return seen->crowded || seen->unyielded_ns >= PROBE_NS ? LULL_YIELD : LULL_SPIN;
}

static enum lull_action decide_against_baseline(const struct lull_observations *seen)
{
    uint64_t budget = lull_policy_budget(seen);
    if (seen->waited_ns >= lull_policy_patience(seen) ||
        (seen->quota_tight && seen->spent_ns >= budget)) {
        return LULL_SLEEP;
    }
    bool would_yield = seen->baseline == LULL_BASELINE_YIELD;
    /* On a shared CPU the peer may be running elsewhere all the same. Only the history can tell. */
    bool tries_spin = seen->first_spin_pays && seen->spent_ns < lull_policy_first_spin(seen);
    if (seen->cpu_shared && yields_are_slow(seen)) {
        /* A thread that is woken preempts, unlike one that has yielded. */
        return tries_spin ? LULL_SPIN : LULL_SLEEP;
    }
    if (seen->foreign_load) {
        return seen->spent_ns < lull_max(budget, LOADED_BUDGET_NS) ? LULL_SPIN : LULL_SLEEP;
    }
    if (seen->cpu_shared) {
        return tries_spin && !would_yield && seen->turn_ns < LULL_TURN_NS ? LULL_SPIN : LULL_YIELD;
    }
    return would_yield || seen->unyielded_ns >= BASELINE_PROBE_NS ? LULL_YIELD : LULL_SPIN;
}

enum lull_action lull_policy_decide(const struct lull_observations *seen)
{
    switch (seen->mode) {
    case LULL_WAIT_SPIN:
        return LULL_SPIN;
    case LULL_WAIT_YIELD:
        return LULL_YIELD;
    case LULL_WAIT_SLEEP:
        return LULL_SLEEP;
    default:
        break;
    }
    if (!seen->patience_pays || (seen->quota_spent && seen->spent_ns >= LULL_BRIEF_NS)) {
        return LULL_SLEEP;
    }
    return seen->baseline == LULL_BASELINE_NONE ? decide_freely(seen)
                                                : decide_against_baseline(seen);
}
