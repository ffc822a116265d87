/* The barrier: nobody leaves a phase before all have arrived, and the first out may destroy it. */
#include "torture/part.h"

#include <errno.h>

enum {
    PHASES = 20,
    /* Enough for a tree of more than one level. */
    MOST_PARTIES = 11,
    LASTING_PARTIES = 5
};

struct round {
    lull_barrier *barrier;
    uint64_t seed;
    unsigned parties;
    unsigned reached[2][MOST_PARTIES]; /* plain, so that ThreadSanitizer checks the order */
    atomic_flag is_destroyed;
};

static lull_barrier *lasting;

static void cross(lull_barrier *barrier, unsigned party, uint64_t *random)
{
    if (one_in(random, 4)) {
        CHECK(lull_barrier_arrive(barrier, party) == 0);
        test_random_pause(random);
        int result = lull_barrier_test(barrier, party);
        CHECK(result == 0 || result == 1);
        if (result == 1) {
            return;
        }
    }
    int result = lull_barrier_wait(barrier, party, some_deadline(random));
    CHECK(result == 0 ||
          (result == -ETIMEDOUT && lull_barrier_wait(barrier, party, LULL_FOREVER) == 0));
}

static void take_part(void *arg, unsigned party)
{
    struct round *round = arg;
    uint64_t random = round->seed + party;
    for (unsigned phase = 1; phase <= PHASES; phase++) {
        unsigned *reached = round->reached[phase % 2];
        test_random_pause(&random);
        reached[party] = phase;
        cross(round->barrier, party, &random);
        for (unsigned other = 0; other < round->parties; other++) {
            CHECK(reached[other] == phase);
        }
    }
    if (round->barrier != lasting && !atomic_flag_test_and_set(&round->is_destroyed)) {
        lull_barrier_destroy(round->barrier);
    }
}

void barrier_open(void)
{
    CHECK(lull_barrier_create(LASTING_PARTIES, &lasting) == 0);
}

void barrier_close(void)
{
    lull_barrier_destroy(lasting);
}

void barrier_round(uint64_t *random)
{
    struct round round = {.seed = test_random(random),
                          .parties = between(random, 2, one_in(random, 4) ? MOST_PARTIES : 4),
                          .is_destroyed = ATOMIC_FLAG_INIT};
    if (lasting != NULL && one_in(random, 2)) {
        round.barrier = lasting;
        round.parties = LASTING_PARTIES;
    } else {
        CHECK(lull_barrier_create(round.parties, &round.barrier) == 0);
    }
    test_team_run(round.parties, take_part, &round);
}
