#include "wait/policy.h"

#include "clock/clock.h"

#define LEAST_BUDGET_NS (20 * LULL_US)
#define MOST_BUDGET_NS (500 * LULL_US)

/* How often a long spin checks, by yielding, that it keeps nobody from the CPU. */
#define PROBE_NS (10 * LULL_US)

/* A shorter sleep costs more CPU than it frees; the longest costs about a thousandth of a CPU. */
#define LEAST_NAP_NS (10 * LULL_US)
#define MOST_NAP_NS (10 * LULL_MS)

/* One wait in this many tries again a way of waiting that keeps missing: 2^7. */
enum {
    MOST_SKIPS_LOG2 = 7,
    FORGIVEN_MISSES = 2
};

uint64_t lull_policy_budget(uint64_t wake_cost_ns)
{
    /* Below the cost of a wake-up, two parties that have slept once would sleep on every round. */
    return lull_min(lull_max(2 * wake_cost_ns, LEAST_BUDGET_NS), MOST_BUDGET_NS);
}

uint64_t lull_policy_budget_now(const struct lull_observations *seen)
{
    return lull_max(lull_policy_budget(seen->wake_cost_ns), seen->stranger ? 0 : seen->generous_ns);
}

uint64_t lull_policy_nap(uint64_t waited_ns)
{
    return lull_min(lull_max(waited_ns / 12, LEAST_NAP_NS), MOST_NAP_NS);
}

static enum lull_action decide_freely(const struct lull_observations *seen)
{
    bool brief = seen->spent_ns < LULL_BRIEF_NS;
    if (!seen->patience_pays || seen->spent_ns >= lull_policy_budget_now(seen) ||
        (seen->quota_tight && !brief)) {
        return LULL_PARK;
    }
    if (seen->peer == LULL_PEER_HERE) {
        /* The peer cannot run until this thread stops, so any spin is wasted. */
        return seen->stranger ? LULL_PARK : LULL_YIELD;
    }
    if (seen->peer == LULL_PEER_ELSEWHERE_IN_CROWD && seen->stranger) {
        /* A spin uses up the share of the CPU that lets a woken party displace the stranger. */
        return LULL_PARK;
    }
    if (seen->overdue && !seen->stranger) {
        /* Two threads that answer each other at once would keep their CPUs from all others. */
        return LULL_YIELD;
    }
    if (seen->stranger || (brief && seen->brief_pays)) {
        return LULL_SPIN;
    }
    return seen->crowded || seen->unyielded_ns >= PROBE_NS ? LULL_YIELD : LULL_SPIN;
}

enum lull_action lull_policy_decide(const struct lull_observations *seen)
{
    switch (seen->mode) {
    case LULL_WAIT_SPIN:
        return LULL_SPIN;
    case LULL_WAIT_YIELD:
        return LULL_YIELD;
    case LULL_WAIT_SLEEP:
        return LULL_PARK;
    default:
        return decide_freely(seen);
    }
}

void lull_record_miss(struct lull_record *record)
{
    if (record->misses < FORGIVEN_MISSES + MOST_SKIPS_LOG2) {
        record->misses++;
    }
    if (record->misses > FORGIVEN_MISSES) {
        record->skips = (uint16_t)((1U << (record->misses - FORGIVEN_MISSES)) - 1);
    }
}

void lull_record_give_up(struct lull_record *record)
{
    record->misses = FORGIVEN_MISSES + MOST_SKIPS_LOG2;
    lull_record_miss(record);
}
