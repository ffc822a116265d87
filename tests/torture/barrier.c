/*
 * Tortures the barrier. No thread may leave a phase before all have arrived, and the first to leave
 * the last phase may destroy the barrier.
 */
#include "torture/part.h"

#include <errno.h>

enum {
    PHASES = 20,
    /* Enough for a tree of more than one level. */
    MAX_PARTICIPANTS = 11,
    PERSISTENT_PARTICIPANTS = 5
};

struct round {
    lull_barrier *barrier;
    uint64_t seed;
    unsigned participants;
    /* Not atomic, so that TSan checks the barrier's ordering. */
    unsigned reached[2][MAX_PARTICIPANTS];
    atomic_flag is_destroyed;
};

static lull_barrier *persistent;

static void cross(lull_barrier *barrier, unsigned participant, uint64_t *random)
{
    if (one_in(random, 4)) {
        CHECK(lull_barrier_arrive(barrier, participant) == 0);
        test_random_pause(random);
        int result = lull_barrier_test(barrier, participant);
        CHECK(result == 0 || result == 1);
        if (result == 1) {
            return;
        }
    }
    int result = lull_barrier_wait(barrier, participant, some_deadline(random));
    CHECK(result == 0 ||
          (result == -ETIMEDOUT && lull_barrier_wait(barrier, participant, LULL_FOREVER) == 0));
}

static void run_participant(void *arg, unsigned participant)
{
    struct round *round = arg;
    uint64_t random = round->seed + participant;
    for (unsigned phase = 1; phase <= PHASES; phase++) {
        unsigned *reached = round->reached[phase % 2];
        test_random_pause(&random);
        reached[participant] = phase;
        cross(round->barrier, participant, &random);
        for (unsigned other = 0; other < round->participants; other++) {
            CHECK(reached[other] == phase);
        }
    }
    if (round->barrier != persistent && !atomic_flag_test_and_set(&round->is_destroyed)) {
        lull_barrier_destroy(round->barrier);
    }
}

void barrier_open(void)
{
    CHECK(lull_barrier_create(PERSISTENT_PARTICIPANTS, &persistent) == 0);
}

void barrier_close(void)
{
    lull_barrier_destroy(persistent);
}

void barrier_round(uint64_t *random)
{
    struct round round = {.seed = test_random(random),
                          .participants =
                              between(random, 2, one_in(random, 4) ? MAX_PARTICIPANTS : 4),
                          .is_destroyed = ATOMIC_FLAG_INIT};
    if (persistent != NULL && one_in(random, 2)) {
        round.barrier = persistent;
        round.participants = PERSISTENT_PARTICIPANTS;
    } else {
        CHECK(lull_barrier_create(round.participants, &round.barrier) == 0);
    }
    test_team_run(round.participants, run_participant, &round);
}
