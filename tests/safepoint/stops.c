/*
 * Stops of polling threads: attaching and detaching, competing requesters, deadlines and counters.
 */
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
    return lull_world_visit(world, capture_view, &(struct capture){0});
}

static void polling_threads_stop_and_run_again(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actors[ACTORS];
    for (size_t i = 0; i < ACTORS; i++) {
        actors[i] = actor_start(world, run_polling, NULL);
    }
    for (int round = 0; round < 3; round++) {
        world_stop(world);
        assert_int_equal(count_mutators(world), ACTORS);
        for (size_t i = 0; i < ACTORS; i++) {
            actor_check_stopped(actors[i]);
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
    struct actor *other = actor_start(world, run_polling, NULL);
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
    actor_check_stopped(other);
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
    struct actor *actor = actor_launch(world, run_polling, NULL);
    test_sleep(10 * TEST_MS);
    assert_int_equal(atomic_load(&actor->is_ready), 0);
    assert_int_equal(count_mutators(world), 0);
    lull_world_resume(world);
    actor_await(actor);
    actor_end(actor);
    world_destroy(world);
}

static void exit_when_armed(struct actor *self)
{
    actor_ready(self);
    actor_await_request(self);
    if (self->arg != NULL) {
        lull_mutator_detach(self->mutator);
        actor_block(self);
    }
}

static void a_thread_that_exits_or_detaches_during_a_stop_is_not_waited_for(void **state)
{
    lull_world *world = world_create(NULL);
    struct actor *exits = actor_start(world, exit_when_armed, NULL);
    struct actor *detaches = actor_start(world, exit_when_armed, state);
    world_stop(world);
    assert_int_equal(count_mutators(world), 0);
    actor_end(exits);
    actor_end(detaches);
    lull_world_resume(world);
    world_destroy(world);
}

static void back_to_back_stops_starve_no_thread(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *old = actor_start(world, run_polling, NULL);
    world_stop(world);
    struct actor *attaching = actor_launch(world, run_polling, NULL);
    for (int round = 0; round < 4 || atomic_load(&attaching->steps) == 0; round++) {
        unsigned steps = atomic_load(&old->steps);
        for (int stop = 0; stop < 5; stop++) {
            lull_world_resume(world);
            world_stop(world);
        }
        assert_int_not_equal(atomic_load(&old->steps), steps);
    }
    lull_world_resume(world);
    actor_end(old);
    actor_end(attaching);
    world_destroy(world);
}

struct requesters {
    lull_world *world;
    unsigned holder; /* guarded by the stop alone */
    atomic_uint satisfied;
};

static void request_greedily(void *arg, unsigned index)
{
    struct requesters *requesters = arg;
    lull_mutator *self = index % 2 == 0 ? attach(requesters->world) : NULL;
    /*
     * Each requester continues until all have made 20 stops, so one that starved would hang the
     * test.
     */
    for (unsigned stops = 1; atomic_load(&requesters->satisfied) < ACTORS; stops++) {
        world_stop(requesters->world);
        requesters->holder = index;
        CHECK(count_mutators(requesters->world) >= (self != NULL));
        CHECK(requesters->holder == index);
        lull_world_resume(requesters->world);
        if (stops == 20) {
            atomic_fetch_add(&requesters->satisfied, 1);
        }
    }
}

static void requesters_exclude_each_other_and_none_starves(void **state)
{
    (void)state;
    struct requesters requesters = {.world = world_create(NULL)};
    test_team_run(ACTORS, request_greedily, &requesters);
    world_destroy(requesters.world);
}

static void time_out_on_the_request_lock(void *world, unsigned index)
{
    uint64_t deadline = index == 0 ? 0 : lull_now() + index * TEST_MS;
    CHECK_ERROR(lull_world_stop(world, deadline), -ETIMEDOUT, "another requester");
    CHECK(lull_now() >= deadline);
}

static void a_requester_that_times_out_delays_no_other(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    world_stop(world);
    test_team_run(3, time_out_on_the_request_lock, world);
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
    struct actor *actor = actor_start(world, run_polling, NULL);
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
    CHECK(lull_poll_until(test_is_set, &self->command, LULL_FOREVER) == 0);
    run_polling(self);
}

struct late_report {
    struct capture capture;
    struct actor *polling;
};

static void record_late(const lull_mutator_view *view, void *arg)
{
    struct late_report *late_report = arg;
    capture_view(view, &late_report->capture);
    actor_await_step(late_report->polling);
}

/* The late thread waits in lull, which is not a native region. */
static void a_late_thread_is_named_and_the_rest_are_resumed(void **state)
{
    (void)state;
    struct late_report late_report = {0};
    lull_world *world =
        world_create(&(lull_world_options){.on_late = record_late, .arg = &late_report});
    late_report.polling = actor_start(world, run_polling, NULL);
    struct actor *late = actor_start(world, wait_in_lull, NULL);
    late_report.capture.mutator = late->mutator;
    char id[16];
    (void)snprintf(id, sizeof id, " %d", late->id);
    uint64_t deadline = lull_now() + 20 * TEST_MS;
    CHECK_ERROR(lull_world_stop(world, deadline), -ETIMEDOUT, id);
    assert_true(lull_now() >= deadline);
    CHECK_ERROR(lull_world_stop(world, 0), -ETIMEDOUT, id);
    assert_int_equal(late_report.capture.count, 2);
    assert_int_equal(late_report.capture.view.state, LULL_MUTATOR_LATE);
    assert_int_equal(late_report.capture.view.thread, late->id);
    assert_ptr_equal(late_report.capture.view.data, late);
    assert_null(late_report.capture.view.address);
    assert_int_equal(lull_world_counter_read(world, LULL_WORLD_TIMEOUTS), 2);

    atomic_store(&late->command, 1);
    world_stop(world);
    actor_check_stopped(late);
    lull_world_resume(world);
    actor_end(late);
    actor_end(late_report.polling);
    world_destroy(world);
}

static void many_late_threads_fit_in_the_error_message(void **state)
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
        atomic_store(&actors[i]->command, 1);
        actor_end(actors[i]);
    }
    world_destroy(world);
}

static void stop_slowly(struct actor *self)
{
    actor_ready(self);
    actor_await_request(self);
    test_sleep(3 * TEST_MS);
    run_polling(self);
}

static void counters_give_the_three_times(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, stop_slowly, NULL);
    uint64_t start = lull_now();
    world_stop(world);
    test_sleep(5 * TEST_MS);
    lull_world_resume(world);
    actor_end(actor);
    uint64_t elapsed = lull_now() - start;
    const uint64_t minimum[] = {3 * TEST_MS, 5 * TEST_MS, 1};
    uint64_t sum = 0;
    for (unsigned i = 0; i < TEST_COUNT(minimum); i++) {
        uint64_t ns = lull_world_counter_read(world, LULL_WORLD_STOP_NS + i);
        assert_true(ns >= minimum[i]);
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

static void *stop_and_exit(void *world)
{
    world_stop(world);
    return NULL;
}

static void *fail_to_stop(void *world)
{
    CHECK(lull_world_stop(world, 0) == -ETIMEDOUT);
    return NULL;
}

/* The C library gives each of these threads the memory of the one before. */
static void a_stop_may_outlive_its_requester(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    test_thread_join(test_thread_start(stop_and_exit, world));
    test_thread_join(test_thread_start(fail_to_stop, world));
    struct actor *actor = actor_launch(world, run_polling, NULL);
    actor_check_stopped(actor);
    assert_int_equal(atomic_load(&actor->is_ready), 0);
    lull_world_resume(world);
    actor_await(actor);
    actor_end(actor);
    world_destroy(world);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stop_may_outlive_its_requester),
        cmocka_unit_test(polling_threads_stop_and_run_again),
        cmocka_unit_test(the_requester_may_be_attached),
        cmocka_unit_test(a_thread_that_starts_during_a_stop_waits),
        cmocka_unit_test(a_thread_that_exits_or_detaches_during_a_stop_is_not_waited_for),
        cmocka_unit_test(back_to_back_stops_starve_no_thread),
        cmocka_unit_test(requesters_exclude_each_other_and_none_starves),
        cmocka_unit_test(a_requester_that_times_out_delays_no_other),
        cmocka_unit_test(another_thread_may_visit_and_resume),
        cmocka_unit_test(a_late_thread_is_named_and_the_rest_are_resumed),
        cmocka_unit_test(many_late_threads_fit_in_the_error_message),
        cmocka_unit_test(counters_give_the_three_times),
    };
    return TEST_RUN_UNDER("auto sleep yield spin", tests);
}
