/* Stops of polling threads: who stops, who waits, deadlines, turns and counters. */
#include "fixture.h"

#include <stdio.h>
#include <string.h>

enum {
    ACTORS = 5
};

static lull_mutator *attach(lull_world *world)
{
    lull_mutator *self = NULL;
    CHECK(lull_mutator_attach(world, NULL, &self) == 0);
    return self;
}

static int count_mutators(lull_world *world)
{
    return lull_world_visit(world, catch_sight, &(struct sight){0});
}

static void polling_threads_stop_and_run_again(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actors[ACTORS];
    for (size_t i = 0; i < ACTORS; i++) {
        actors[i] = actor_start(world, play_polling, NULL);
    }
    for (int round = 0; round < 3; round++) {
        world_stop(world);
        assert_int_equal(count_mutators(world), ACTORS);
        for (size_t i = 0; i < ACTORS; i++) {
            actor_check_still(actors[i]);
            lull_mutator_view view = view_of(world, actors[i]->mutator);
            assert_int_equal(view.state, LULL_MUTATOR_POLLED);
            assert_int_equal(view.thread, actors[i]->id);
            assert_ptr_equal(view.data, actors[i]);
        }
        lull_world_resume(world);
        for (size_t i = 0; i < ACTORS; i++) {
            actor_await_step(actors[i]);
        }
    }
    for (size_t i = 0; i < ACTORS; i++) {
        actor_end(actors[i]);
    }
    world_destroy(world);
}

static void the_requester_may_be_attached(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *other = actor_start(world, play_polling, NULL);
    lull_mutator *self = attach(world);
    world_stop(world);
    lull_safepoint(self);
    assert_int_equal(view_of(world, self).state, LULL_MUTATOR_REQUESTING);
    lull_native_enter(self);
    assert_int_equal(view_of(world, self).state, LULL_MUTATOR_NATIVE);
    lull_native_leave(self);
    lull_mutator_detach(self);
    assert_int_equal(count_mutators(world), 1);
    self = attach(world);
    assert_int_equal(count_mutators(world), 2);
    actor_check_still(other);
    lull_world_resume(world);
    lull_mutator_detach(self);
    actor_end(other);
    world_destroy(world);
}

static void a_thread_that_starts_during_a_stop_waits(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    world_stop(world);
    struct actor *actor = actor_launch(world, play_polling, NULL);
    test_sleep(10 * TEST_MS);
    assert_int_equal(atomic_load(&actor->is_ready), 0);
    assert_int_equal(count_mutators(world), 0);
    lull_world_resume(world);
    actor_await(actor);
    actor_end(actor);
    world_destroy(world);
}

static void exit_when_asked(struct actor *self)
{
    actor_ready(self);
    actor_await_ask(self);
    if (self->arg != NULL) {
        lull_mutator_detach(self->mutator);
        actor_block(self);
    }
}

static void a_thread_that_exits_or_detaches_during_a_stop_is_not_waited_for(void **state)
{
    lull_world *world = world_create(NULL);
    struct actor *exits = actor_start(world, exit_when_asked, NULL);
    struct actor *detaches = actor_start(world, exit_when_asked, state);
    world_stop(world);
    assert_int_equal(count_mutators(world), 0);
    actor_end(exits);
    actor_end(detaches);
    lull_world_resume(world);
    world_destroy(world);
}

static void stops_with_no_gap_starve_nobody(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *old = actor_start(world, play_polling, NULL);
    world_stop(world);
    struct actor *newcomer = actor_launch(world, play_polling, NULL);
    for (int round = 0; round < 4 || atomic_load(&newcomer->steps) == 0; round++) {
        unsigned steps = atomic_load(&old->steps);
        for (int stop = 0; stop < 5; stop++) {
            lull_world_resume(world);
            world_stop(world);
        }
        assert_int_not_equal(atomic_load(&old->steps), steps);
    }
    lull_world_resume(world);
    actor_end(old);
    actor_end(newcomer);
    world_destroy(world);
}

struct rivals {
    lull_world *world;
    unsigned holder; /* guarded by the stop alone */
    atomic_uint satisfied;
};

static void request_greedily(void *arg, unsigned index)
{
    struct rivals *rivals = arg;
    lull_mutator *self = index % 2 == 0 ? attach(rivals->world) : NULL;
    /* Each goes on until all have had their share, so one that starved would hang the test. */
    for (unsigned turns = 1; atomic_load(&rivals->satisfied) < ACTORS; turns++) {
        world_stop(rivals->world);
        rivals->holder = index;
        CHECK(count_mutators(rivals->world) >= (self != NULL));
        CHECK(rivals->holder == index);
        lull_world_resume(rivals->world);
        if (turns == 20) {
            atomic_fetch_add(&rivals->satisfied, 1);
        }
    }
}

static void requesters_take_turns(void **state)
{
    (void)state;
    struct rivals rivals = {.world = world_create(NULL)};
    test_team_run(ACTORS, request_greedily, &rivals);
    world_destroy(rivals.world);
}

static void give_up_on_the_turn(void *world, unsigned index)
{
    uint64_t deadline = index == 0 ? 0 : lull_now() + index * TEST_MS;
    CHECK_ERROR(lull_world_stop(world, deadline), -ETIMEDOUT, "another requester");
    CHECK(lull_now() >= deadline);
}

static void a_requester_that_gives_up_holds_nobody_up(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    world_stop(world);
    test_team_run(3, give_up_on_the_turn, world);
    lull_world_resume(world);
    assert_int_equal(lull_world_stop(world, 0), 0);
    lull_world_resume(world);
    world_destroy(world);
}

static void visit_and_resume(void *world, unsigned index)
{
    (void)index;
    CHECK(count_mutators(world) == 2);
    lull_world_resume(world);
}

static void another_thread_may_visit_and_resume(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, play_polling, NULL);
    lull_mutator *self = attach(world);
    world_stop(world);
    test_team_run(1, visit_and_resume, world);
    actor_await_step(actor);
    lull_mutator_detach(self);
    actor_end(actor);
    world_destroy(world);
}

static void wait_in_lull(struct actor *self)
{
    actor_ready(self);
    CHECK(lull_poll_until(test_is_set, &self->cue, LULL_FOREVER) == 0);
    play_polling(self);
}

struct lateness {
    struct sight sight;
    struct actor *punctual;
};

static void note_late(const lull_mutator_view *view, void *arg)
{
    struct lateness *lateness = arg;
    catch_sight(view, &lateness->sight);
    actor_await_step(lateness->punctual);
}

/* The late thread waits in lull, which is not a native region. */
static void a_late_thread_is_named_and_the_rest_are_resumed(void **state)
{
    (void)state;
    struct lateness lateness = {0};
    lull_world *world = world_create(&(lull_world_options){.on_late = note_late, .arg = &lateness});
    lateness.punctual = actor_start(world, play_polling, NULL);
    struct actor *late = actor_start(world, wait_in_lull, NULL);
    lateness.sight.mutator = late->mutator;
    char id[16];
    (void)snprintf(id, sizeof id, " %d", late->id);
    uint64_t deadline = lull_now() + 20 * TEST_MS;
    CHECK_ERROR(lull_world_stop(world, deadline), -ETIMEDOUT, id);
    assert_true(lull_now() >= deadline);
    CHECK_ERROR(lull_world_stop(world, 0), -ETIMEDOUT, id);
    assert_int_equal(lateness.sight.count, 2);
    assert_int_equal(lateness.sight.view.state, LULL_MUTATOR_LATE);
    assert_int_equal(lateness.sight.view.thread, late->id);
    assert_ptr_equal(lateness.sight.view.data, late);
    assert_null(lateness.sight.view.address);
    assert_int_equal(lull_world_counter_read(world, LULL_WORLD_TIMEOUTS), 2);

    atomic_store(&late->cue, 1);
    world_stop(world);
    actor_check_still(late);
    lull_world_resume(world);
    actor_end(late);
    actor_end(lateness.punctual);
    world_destroy(world);
}

static void many_late_threads_fit_in_the_sentence(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actors[8];
    for (size_t i = 0; i < TEST_COUNT(actors); i++) {
        actors[i] = actor_start(world, wait_in_lull, NULL);
    }
    CHECK_ERROR(lull_world_stop(world, 0), -ETIMEDOUT, "8 threads");
    assert_non_null(strstr(lull_last_error(), " and others"));
    for (size_t i = 0; i < TEST_COUNT(actors); i++) {
        atomic_store(&actors[i]->cue, 1);
        actor_end(actors[i]);
    }
    world_destroy(world);
}

static void dawdle(struct actor *self)
{
    actor_ready(self);
    actor_await_ask(self);
    test_sleep(3 * TEST_MS);
    play_polling(self);
}

static void counters_give_the_three_times(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, dawdle, NULL);
    uint64_t start = lull_now();
    world_stop(world);
    test_sleep(5 * TEST_MS);
    lull_world_resume(world);
    actor_end(actor);
    uint64_t elapsed = lull_now() - start;
    const uint64_t least[] = {3 * TEST_MS, 5 * TEST_MS, 1};
    uint64_t sum = 0;
    for (unsigned i = 0; i < TEST_COUNT(least); i++) {
        uint64_t ns = lull_world_counter_read(world, LULL_WORLD_STOP_NS + i);
        assert_true(ns >= least[i]);
        assert_int_equal(lull_world_counter_read(world, LULL_WORLD_LONGEST_STOP_NS + i), ns);
        sum += ns;
    }
    assert_true(sum <= elapsed);
    assert_int_equal(lull_world_counter_read(world, LULL_WORLD_STOPS), 1);
    assert_string_equal(lull_world_counter_name(LULL_WORLD_RESUME_NS), "resume_ns");
    assert_null(lull_world_counter_name(LULL_WORLD_LONGEST_RESUME_NS + 1));
    assert_int_equal(lull_world_counter_read(world, LULL_WORLD_LONGEST_RESUME_NS + 1), 0);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(polling_threads_stop_and_run_again),
        cmocka_unit_test(the_requester_may_be_attached),
        cmocka_unit_test(a_thread_that_starts_during_a_stop_waits),
        cmocka_unit_test(a_thread_that_exits_or_detaches_during_a_stop_is_not_waited_for),
        cmocka_unit_test(stops_with_no_gap_starve_nobody),
        cmocka_unit_test(requesters_take_turns),
        cmocka_unit_test(a_requester_that_gives_up_holds_nobody_up),
        cmocka_unit_test(another_thread_may_visit_and_resume),
        cmocka_unit_test(a_late_thread_is_named_and_the_rest_are_resumed),
        cmocka_unit_test(many_late_threads_fit_in_the_sentence),
        cmocka_unit_test(counters_give_the_three_times),
    };
    return TEST_RUN_UNDER("auto sleep yield spin", tests);
}
