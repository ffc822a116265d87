/* Worlds that survive a fork. faults.c tests those that do not. */
#include "fixture.h"

#include <stdlib.h>
#include <unistd.h>

/* Neither ThreadSanitizer nor an emulator can start threads in the child of a threaded process. */
static bool child_can_start_threads(void)
{
    return !TEST_UNDER_TSAN && getenv("TEST_SLOW") == NULL;
}

static lull_world *surviving_world(void)
{
    return world_create(
        &(lull_world_options){.signal = FIXTURE_SIGNAL, .flags = LULL_WORLD_SURVIVES_FORK});
}

static int count_mutators(lull_world *world)
{
    return lull_world_visit(world, capture_view, &(struct capture){0});
}

/* Checks that the world has the calling thread at most, and works with new threads. */
static void use_and_destroy(void *world)
{
    lull_mutator *self = lull_mutator_current(world);
    CHECK(lull_world_stop(world, 0) == 0 && count_mutators(world) == (self != NULL));
    CHECK(self == NULL || view_of(world, self).thread == getpid());
    lull_world_resume(world);
    if (child_can_start_threads()) {
        struct actor *actors[] = {actor_start(world, run_without_polling, NULL),
                                  actor_start(world, run_native, NULL)};
        world_stop(world);
        CHECK(count_mutators(world) == (self != NULL) + 2);
        CHECK(view_of(world, actors[0]->mutator).state == LULL_MUTATOR_INTERRUPTED);
        lull_world_resume(world);
        actor_await_step(actors[0]);
        actor_end(actors[0]);
        actor_end(actors[1]);
    }
    lull_mutator_detach(self);
    world_destroy(world);
}

static void resume_and_use(void *world)
{
    CHECK(count_mutators(world) == 1);
    CHECK_ERROR(lull_world_stop(world, 0), -EDEADLK, "already");
    lull_world_resume(world);
    use_and_destroy(world);
}

static void the_child_keeps_the_forking_threads_mutator_and_its_stop(void **state)
{
    (void)state;
    lull_world *dying = world_create(NULL);
    lull_world *world = surviving_world();
    struct actor *actors[] = {actor_start(world, run_polling, NULL),
                              actor_start(world, run_native, NULL),
                              actor_start(world, run_without_polling, NULL)};
    lull_mutator *own[2];
    assert_int_equal(lull_mutator_attach(world, NULL, &own[0]), 0);
    assert_int_equal(lull_mutator_attach(dying, NULL, &own[1]), 0);
    assert_int_equal(lull_mutator_suspend(actors[0]->mutator, LULL_FOREVER), 0);
    test_in_child(use_and_destroy, world);
    assert_int_equal(lull_mutator_resume(actors[0]->mutator), 0);
    world_stop(world);
    test_in_child(resume_and_use, world);
    lull_world_resume(world);
    for (size_t i = 0; i < TEST_COUNT(actors); i++) {
        actor_end(actors[i]);
    }
    lull_mutator_detach(own[0]);
    lull_mutator_detach(own[1]);
    world_destroy(world);
    world_destroy(dying);
}

static void request_for_ever(struct actor *self)
{
    actor_ready(self);
    while (actor_step(self)) {
        world_stop(self->world);
        lull_world_resume(self->world);
    }
}

static void leave_and_use(void *world)
{
    lull_native_leave(lull_mutator_current(world));
    use_and_destroy(world);
}

static void the_other_threads_may_vanish_at_any_step_of_their_stops(void **state)
{
    (void)state;
    lull_world *world = surviving_world();
    struct actor *actors[] = {actor_start(world, run_polling, NULL),
                              actor_start(world, request_for_ever, NULL),
                              actor_start(world, request_for_ever, NULL)};
    lull_mutator *self = NULL;
    assert_int_equal(lull_mutator_attach(world, NULL, &self), 0);
    lull_native_enter(self);
    for (struct test_budget budget = test_budget(200 * TEST_MS); test_budget_left(&budget);) {
        test_in_child(leave_and_use, world);
    }
    for (size_t i = 0; i < TEST_COUNT(actors); i++) {
        actor_end(actors[i]);
    }
    lull_mutator_detach(self);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_child_keeps_the_forking_threads_mutator_and_its_stop),
        cmocka_unit_test(the_other_threads_may_vanish_at_any_step_of_their_stops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
