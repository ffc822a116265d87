/*
 * Chooses how the ranks of one node move large blocks. A copy through shared memory takes a third
 * less time than a single copy if their CPUs share a cache, and over twice as long if they do not.
 * A virtual machine cannot see which is the case, and that changes as ranks migrate. So some calls
 * are timed, and a few of those use the method that has been slower.
 *
 * All ranks make the same calls and record the same times, so they always make the same choice.
 */
#ifndef LULL_JOB_COLLECTIVES_CHOICE_H
#define LULL_JOB_COLLECTIVES_CHOICE_H

#include "sys/nanoseconds.h"

#include <stdbool.h>

enum {
    /* The first calls alternate. Each method is timed twice, since its first use faults in pages.
     */
    LULL_FIRST_TRIALS = 4,
    LULL_CALLS_PER_TIMING = 16,
    LULL_CALLS_PER_TRIAL = 4 * LULL_CALLS_PER_TIMING
};

/* There is one for each call and range of sizes. It starts as all zero. */
struct lull_choice {
    unsigned calls;
    uint64_t costs[2]; /* by whether the method goes through shared memory */
};

static inline bool lull_choice_is_timed(const struct lull_choice *choice)
{
    return choice->calls < LULL_FIRST_TRIALS || choice->calls % LULL_CALLS_PER_TIMING == 0;
}

static inline bool lull_choice_uses_shared_memory(const struct lull_choice *choice)
{
    if (choice->calls < LULL_FIRST_TRIALS) {
        return choice->calls % 2 != 0;
    }
    return (choice->costs[true] < choice->costs[false]) !=
           (choice->calls % LULL_CALLS_PER_TRIAL == 0);
}

/* Records the cost of a timed call. A preemption can make one call very slow, so a cost rises
 * slowly. */
static inline void lull_choice_record(struct lull_choice *choice, uint64_t cost)
{
    uint64_t *known = &choice->costs[lull_choice_uses_shared_memory(choice)];
    *known = *known != 0 ? lull_min(cost, *known + *known / 2 + 1) : cost;
}

#endif
