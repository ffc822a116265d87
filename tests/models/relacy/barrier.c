/*
 * Checks src/sync/barrier.c and tree.h. Five parties make a tree of two levels, and one party
 * destroys the barrier while the others are still returning.
 */
#include "check.h"
#include "sys/nanoseconds.h"

#include <lull/barrier.h>

#include <errno.h>
#include <stdlib.h>

enum {
    PARTIES = 5,
    PHASES = 2
};

static lull_barrier *barrier;
static int (*work)[PARTIES]; /* by phase */

static void begin(void)
{
    work = calloc(PHASES, sizeof *work);
    MACHINE_ASSERT(lull_barrier_create(PARTIES, &barrier) == 0);
}

static void end(void)
{
    free(work);
}

static void read_work(int phase)
{
    for (int party = 0; party < PARTIES; party++) {
        MACHINE_ASSERT(work[phase][party] == 1);
    }
}

static void run_phases(unsigned party, uint64_t deadline)
{
    for (int phase = 0; phase < PHASES; phase++) {
        work[phase][party] = 1;
        int result = lull_barrier_wait(barrier, party, deadline);
        if (result == -ETIMEDOUT) {
            result = lull_barrier_wait(barrier, party, LULL_FOREVER);
        }
        MACHINE_ASSERT(result == 0);
        read_work(phase);
    }
}

static void wait_and_destroy(void)
{
    run_phases(0, LULL_FOREVER);
    lull_barrier_destroy(barrier);
}

static void wait_forever(void)
{
    run_phases(1, LULL_FOREVER);
}

static void wait_with_timeout(void)
{
    run_phases(2, lull_now() + LULL_MS);
}

static void act_for_two_parties(void)
{
    for (int phase = 0; phase < PHASES; phase++) {
        for (unsigned party = 3; party < PARTIES; party++) {
            work[phase][party] = 1;
            MACHINE_ASSERT(lull_barrier_arrive(barrier, party) == 0);
        }
        int completed = lull_barrier_test(barrier, 3);
        MACHINE_ASSERT(completed == 1 || lull_barrier_wait(barrier, 3, LULL_FOREVER) == 0);
        read_work(phase);
        MACHINE_ASSERT(lull_barrier_test(barrier, 4) == 1);
    }
}

const struct check barrier_checks[] = {
    {"barrier/destroy",
     {begin, {wait_and_destroy, wait_forever, wait_with_timeout, act_for_two_parties}, end},
     30000,
     {{"lull_tree_is_complete", "arrivals", MACHINE_RACE},
      {"leave", "state", MACHINE_RACE},
      {"drop_reference", "references", MACHINE_RACE},
      {"lull_eventcount_enter", "lull_fence", MACHINE_HANG}}},
    {0}};
