/*
 * Tortures safepoints. No mutator may run while the world is stopped, and all must run again
 * afterwards.
 */
#include "torture/part.h"

#include <errno.h>
#include <stdlib.h>

enum {
    STEPS = 12,
    MAX_MOVERS = 4,
    MAX_ACTORS = 64
};

struct actor {
    lull_mutator *mutator;
    uint64_t random;
    /*
     * These are equal at every poll. They are not atomic, so that TSan checks the stop's ordering.
     */
    unsigned left;
    unsigned right;
    atomic_uint moves;
};

static lull_world *world;
static atomic_bool is_stopped;

void safepoint_open(void)
{
    lull_world_options options = {
        .size = sizeof options, .signal = WORLD_SIGNAL, .grace_ns = 20 * TEST_US};
    CHECK(lull_world_create(&options, &world) == 0);
}

void safepoint_close(void)
{
    atomic_store(&shared_state->stops, (unsigned)lull_world_counter_read(world, LULL_WORLD_STOPS));
    CHECK(lull_world_destroy(world) == 0);
}

struct actor *actor_attach(uint64_t seed)
{
    struct actor *actor = test_allocate(sizeof *actor);
    actor->random = seed;
    lull_mutator_options options = {.size = sizeof options, .data = actor};
    CHECK(lull_mutator_attach(world, &options, &actor->mutator) == 0);
    return actor;
}

void actor_detach(struct actor *actor)
{
    lull_mutator_detach(actor->mutator);
    free(actor);
}

lull_mutator *actor_mutator(const struct actor *actor)
{
    return actor->mutator;
}

static unsigned moves_of(struct actor *actor)
{
    return atomic_load_explicit(&actor->moves, memory_order_relaxed);
}

static void count_move(struct actor *actor)
{
    atomic_store_explicit(&actor->moves, moves_of(actor) + 1, memory_order_relaxed);
    CHECK(!atomic_load_explicit(&is_stopped, memory_order_relaxed));
}

static void *pause_natively(void *random)
{
    lull_sleep_until(lull_now() + test_below(random, 100 * TEST_US));
    return NULL;
}

void actor_move(struct actor *actor)
{
    lull_no_interrupt_enter(actor->mutator);
    actor->left++;
    count_move(actor);
    actor->right++;
    lull_no_interrupt_leave(actor->mutator);

    uint64_t choice = test_below(&actor->random, 100);
    if (choice < 50) {
        lull_safepoint(actor->mutator);
    } else if (choice < 85) {
        lull_native_enter(actor->mutator);
        lull_native_leave(actor->mutator);
    } else if (choice < 97) {
        lull_native_call(actor->mutator, pause_natively, &actor->random);
    } else {
        /* Run without polling for longer than the grace period, so that a stop needs the signal. */
        for (uint64_t end = lull_now() + 60 * TEST_US; lull_now() < end;) {
            count_move(actor);
        }
    }
}

struct snapshot {
    uint64_t *random;
    unsigned count;
    struct actor *actors[MAX_ACTORS];
    unsigned moves[MAX_ACTORS];
};

static void add_to_snapshot(const lull_mutator_view *view, void *arg)
{
    struct snapshot *snapshot = arg;
    struct actor *actor = view->data;
    CHECK(snapshot->count < MAX_ACTORS && actor->left == actor->right);
    actor->left = ++actor->right;
    snapshot->actors[snapshot->count] = actor;
    snapshot->moves[snapshot->count++] = moves_of(actor);
}

static void check_that_nobody_moves(const struct snapshot *snapshot)
{
    test_random_pause(snapshot->random);
    for (unsigned index = 0; index < snapshot->count; index++) {
        CHECK(moves_of(snapshot->actors[index]) == snapshot->moves[index]);
    }
}

static void stop_the_world(uint64_t *random)
{
    int result = lull_world_stop(world, some_deadline(random));
    CHECK(result == 0 || result == -ETIMEDOUT);
    if (result == 0) {
        CHECK(!atomic_exchange_explicit(&is_stopped, true, memory_order_relaxed));
        struct snapshot snapshot = {.random = random};
        result = lull_world_visit(world, add_to_snapshot, &snapshot);
        CHECK(result == (int)snapshot.count);
        check_that_nobody_moves(&snapshot);
        atomic_store_explicit(&is_stopped, false, memory_order_relaxed);
        lull_world_resume(world);
    }
}

static void check_one(const lull_mutator_view *view, void *random)
{
    struct snapshot snapshot = {.random = random};
    add_to_snapshot(view, &snapshot);
    check_that_nobody_moves(&snapshot);
}

struct round {
    uint64_t seed;
    _Atomic(lull_mutator *) mutators[MAX_MOVERS];
    atomic_uint iterations[MAX_MOVERS];
    atomic_uint stop;
};

static void keep_moving(void *arg, unsigned index)
{
    struct round *round = arg;
    uint64_t random = round->seed + index;
    while (!test_is_set(&round->stop)) {
        struct actor *actor = actor_attach(test_random(&random));
        atomic_store(&round->mutators[index], actor->mutator);
        for (unsigned iterations = between(&random, 1, 300); iterations > 0; iterations--) {
            actor_move(actor);
            atomic_fetch_add_explicit(&round->iterations[index], 1, memory_order_relaxed);
        }
        /* Do this rarely, because its resume could hide one that was lost. */
        if (one_in(&random, 4)) {
            stop_the_world(&random);
        }
        actor_detach(actor);
    }
}

void safepoint_round(uint64_t *random)
{
    struct round round = {.seed = test_random(random)};
    unsigned movers = between(random, 1, MAX_MOVERS);
    struct test_team *team = test_team_start(movers, keep_moving, &round);
    for (unsigned step = 0; step < STEPS; step++) {
        lull_mutator *other = atomic_load(&round.mutators[test_below(random, movers)]);
        if (other != NULL && one_in(random, 4)) {
            int result = lull_mutator_handshake(other, check_one, random, some_deadline(random));
            CHECK(result == 0 || result == -ESRCH || result == -ETIMEDOUT);
        } else {
            stop_the_world(random);
        }
        for (unsigned mover = one_in(random, 3) ? movers : 0; mover < movers; mover++) {
            await_count(&round.iterations[mover], atomic_load(&round.iterations[mover]) + 1, NULL);
        }
    }
    atomic_store(&round.stop, 1);
    test_team_join(team);
}
