/* Keeping one thread suspended. */
#include "fixture.h"

static void suspend(struct actor *actor)
{
    CHECK(lull_mutator_suspend(actor->mutator, LULL_FOREVER) == 0);
}

static void resume(struct actor *actor)
{
    CHECK(lull_mutator_resume(actor->mutator) == 0);
}

static void a_suspended_thread_stays_stopped_across_stops(void **state)
{
    (void)state;
    void (*const bodies[])(struct actor *) = {[LULL_MUTATOR_POLLED] = run_polling,
                                              [LULL_MUTATOR_NATIVE] = run_native,
                                              [LULL_MUTATOR_INTERRUPTED] = run_without_polling};
    for (lull_mutator_state kind = 0; kind < TEST_COUNT(bodies); kind++) {
        int number = kind == LULL_MUTATOR_POLLED ? 0 : FIXTURE_SIGNAL;
        lull_world *world = world_create(&(lull_world_options){.signal = number});
        struct actor *actor = actor_start(world, bodies[kind], NULL);
        struct actor *bystander = actor_start(world, run_polling, NULL);
        suspend(actor);
        actor_wake(actor);
        unsigned steps = atomic_load(&actor->steps);
        /* That is more stops than a thread which is merely slow to run would be kept for. */
        for (int round = 0; round < 6; round++) {
            world_stop(world);
            lull_mutator_view view = view_of(world, actor->mutator);
            assert_true(view.state == kind && view.is_suspended);
            assert_true(view.stack_low < view.stack_high);
            assert_false(view_of(world, bystander->mutator).is_suspended);
            lull_world_resume(world);
            actor_await_step(bystander);
        }
        struct capture capture = {.mutator = actor->mutator};
        assert_int_equal(lull_mutator_handshake(actor->mutator, capture_view, &capture, 0), 0);
        assert_true(capture.view.is_suspended);
        actor_check_stopped(actor);
        assert_int_equal(atomic_load(&actor->steps), steps);
        resume(actor);
        test_await(&actor->steps, steps + 1);
        actor_end(actor);
        actor_end(bystander);
        world_destroy(world);
    }
}

static void a_suspension_may_begin_or_end_during_a_stop(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, run_polling, NULL);
    world_stop(world);
    suspend(actor);
    lull_world_resume(world);
    actor_check_stopped(actor);
    world_stop(world);
    resume(actor);
    actor_check_stopped(actor);
    lull_world_resume(world);
    actor_await_step(actor);
    actor_end(actor);
    world_destroy(world);
}

static void suspend_self_twice(struct actor *self)
{
    lull_native_enter(self->mutator);
    suspend(self);
    actor_ready(self);
    lull_native_leave(self->mutator);
    actor_step(self);
    suspend(self);
    actor_step(self);
}

static void a_thread_may_suspend_itself(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, suspend_self_twice, NULL);
    for (unsigned steps = 0; steps < 2; steps++) {
        /* A stop can find the thread inside its call, native but not yet suspended. */
        for (bool is_suspended = false; !is_suspended;) {
            world_stop(world);
            is_suspended = view_of(world, actor->mutator).is_suspended;
            lull_world_resume(world);
        }
        actor_check_stopped(actor);
        assert_int_equal(atomic_load(&actor->steps), steps);
        resume(actor);
        test_await(&actor->steps, steps + 1);
    }
    actor_end(actor);
    world_destroy(world);
}

static void request_for_ever(struct actor *self)
{
    actor_ready(self);
    while (actor_step(self)) {
        world_stop(self->world);
        lull_world_resume(self->world);
        lull_safepoint(self->mutator);
    }
}

/* The thread is mostly suspended while it waits for the request lock, which it then gets. */
static void a_suspended_requester_does_not_keep_the_request_lock(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, request_for_ever, NULL);
    uint64_t random = test_seed(0);
    for (struct test_budget budget = test_budget(50 * TEST_MS); test_budget_left(&budget);) {
        suspend(actor);
        unsigned steps = atomic_load(&actor->steps);
        test_random_pause(&random);
        world_stop(world);
        lull_world_resume(world);
        assert_int_equal(atomic_load(&actor->steps), steps);
        resume(actor);
    }
    actor_end(actor);
    world_destroy(world);
}

static void bad_suspensions_are_refused(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    CHECK_ERROR(lull_mutator_suspend(NULL, 0), -EINVAL, "mutator");
    CHECK_ERROR(lull_mutator_resume(NULL), -EINVAL, "mutator");

    struct actor *actor = actor_start(world, run_without_polling, NULL);
    lull_mutator *mutator = actor->mutator;
    CHECK_ERROR(lull_mutator_suspend(mutator, lull_now() + TEST_MS), -ETIMEDOUT, "1 thread");
    CHECK_ERROR(lull_mutator_resume(mutator), -EINVAL, "not suspended");
    actor_end(actor);
    CHECK_ERROR(lull_mutator_suspend(mutator, LULL_FOREVER), -ESRCH, "detached");

    actor = actor_start(world, run_polling, NULL);
    suspend(actor);
    CHECK_ERROR(lull_mutator_suspend(actor->mutator, LULL_FOREVER), -EALREADY, "already");
    resume(actor);
    actor_end(actor);

    assert_int_equal(lull_mutator_attach(world, NULL, &mutator), 0);
    world_stop(world);
    CHECK_ERROR(lull_mutator_suspend(mutator, LULL_FOREVER), -EDEADLK, "itself");
    lull_world_resume(world);
    lull_mutator_detach(mutator);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_suspended_thread_stays_stopped_across_stops),
        cmocka_unit_test(a_suspension_may_begin_or_end_during_a_stop),
        cmocka_unit_test(a_thread_may_suspend_itself),
        cmocka_unit_test(a_suspended_requester_does_not_keep_the_request_lock),
        cmocka_unit_test(bad_suspensions_are_refused),
    };
    return TEST_RUN_UNDER("auto sleep", tests);
}
