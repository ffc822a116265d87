/*
 * Forks, cancellation, starved requesters, many sleeping threads, failed allocations and bad calls.
 */
#include "fixture.h"
#include "support/kernel.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

static atomic_uint allocations;
static atomic_uint locks;
static atomic_bool has_no_memory;

TEST_WRAP(void *, aligned_alloc, (size_t alignment, size_t size))
{
    atomic_fetch_add(&allocations, 1);
    return atomic_load(&has_no_memory) ? NULL : TEST_REAL(aligned_alloc)(alignment, size);
}

TEST_WRAP(void *, malloc, (size_t size))
{
    atomic_fetch_add(&allocations, 1);
    return TEST_REAL(malloc)(size);
}

TEST_WRAP(void *, calloc, (size_t count, size_t size))
{
    atomic_fetch_add(&allocations, 1);
    return TEST_REAL(calloc)(count, size);
}

TEST_WRAP(int, pthread_mutex_lock, (pthread_mutex_t * mutex))
{
    atomic_fetch_add(&locks, 1);
    return TEST_REAL(pthread_mutex_lock)(mutex);
}

static void stops_allocate_nothing_and_take_no_lock(void **state)
{
    (void)state;
    lull_world *world = world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL});
    struct actor *actors[] = {actor_start(world, run_polling, NULL),
                              actor_start(world, run_native, NULL),
                              actor_start(world, run_without_polling, NULL)};
    unsigned before = atomic_load(&allocations) + atomic_load(&locks);
    for (size_t i = 0; i < TEST_COUNT(actors); i++) {
        struct capture capture = {.mutator = actors[i]->mutator};
        world_stop(world);
        assert_int_equal(lull_world_visit(world, capture_view, &capture), TEST_COUNT(actors));
        lull_world_resume_patched(world, NULL, 0);
        assert_int_equal(
            lull_mutator_handshake(capture.mutator, capture_view, &capture, LULL_FOREVER), 0);
    }
    assert_int_equal(atomic_load(&allocations) + atomic_load(&locks), before);
    for (size_t i = 0; i < TEST_COUNT(actors); i++) {
        actor_end(actors[i]);
    }
    world_destroy(world);
}

/* A thread that a signal stops is often inside the allocator, with its lock. */
static void allocate_for_ever(struct actor *self)
{
    actor_ready(self);
    while (actor_step(self)) {
        void *volatile memory = malloc(64 * 1024);
        free(memory);
    }
}

static void threads_may_be_stopped_inside_the_allocator(void **state)
{
    (void)state;
    lull_world *world = world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL});
    struct actor *actor = actor_start(world, allocate_for_ever, NULL);
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);) {
        world_stop(world);
        assert_int_equal(view_of(world, actor->mutator).state, LULL_MUTATOR_INTERRUPTED);
        lull_world_resume(world);
    }
    actor_end(actor);
    world_destroy(world);
}

static void continue_in_the_child(void *arg)
{
    struct actor *self = arg;
    lull_native_leave(self->mutator);
    lull_safepoint(self->mutator);
    CHECK(lull_mutator_current(self->world) == NULL);
    CHECK_ERROR(lull_world_stop(self->world, LULL_FOREVER), -ECHILD, "fork");
    CHECK_ERROR(lull_mutator_attach(self->world, NULL, &(lull_mutator *){NULL}), -ECHILD, "fork");
    lull_mutator_detach(self->mutator);

    lull_world *world = world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL});
    lull_mutator *mutator = NULL;
    CHECK(lull_mutator_attach(world, NULL, &mutator) == 0);
    world_stop(world);
    CHECK(view_of(world, mutator).thread == getpid());
    lull_world_resume(world);
}

static void fork_natively(struct actor *self)
{
    lull_native_enter(self->mutator);
    actor_ready(self);
    actor_block(self);
    test_in_child(continue_in_the_child, self);
    actor_step(self);
    lull_native_leave(self->mutator);
}

static void a_thread_may_fork_during_a_stop(void **state)
{
    (void)state;
    lull_world *world = world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL});
    struct actor *actor = actor_start(world, fork_natively, NULL);
    struct actor *other = actor_start(world, run_polling, NULL);
    struct actor requester = {.world = world};
    assert_int_equal(lull_mutator_attach(world, NULL, &requester.mutator), 0);
    world_stop(world);
    actor_wake(actor);
    test_await(&actor->steps, 1);
    test_in_child(continue_in_the_child, &requester);
    actor_check_stopped(other);
    lull_world_resume(world);
    lull_mutator_detach(requester.mutator);
    actor_end(actor);
    actor_end(other);
    world_destroy(world);
}

/* State for a fork handler like a runtime's own, which acts only while `forker` has a mutator. */
static struct actor forker;
static lull_world *childs_world;

static void replace_world_after_fork(void)
{
    if (forker.mutator != NULL) {
        lull_mutator_detach(forker.mutator);
        CHECK_ERROR(lull_world_stop(forker.world, 0), -ECHILD, "fork");
        childs_world = world_create(&(lull_world_options){0});
    }
}

static void stop_the_childs_world(void *unused)
{
    (void)unused;
    world_stop(childs_world);
    lull_world_resume(childs_world);
}

static void a_fork_handler_older_than_the_first_world_may_create_a_new_one(void **state)
{
    (void)state;
    forker.world = world_create(&(lull_world_options){0});
    assert_int_equal(lull_mutator_attach(forker.world, NULL, &forker.mutator), 0);
    test_in_child(stop_the_childs_world, NULL);
    lull_mutator_detach(forker.mutator);
    forker.mutator = NULL;
    world_destroy(forker.world);
}

/* With a handler to run, the unwinding also clears AddressSanitizer's marks from the stack. */
static void clean_up(void *actor)
{
    actor_step(actor);
}

static void read_for_ever(struct actor *self)
{
    uint64_t count = 0;
    pthread_cleanup_push(clean_up, self);
    actor_ready(self);
    CHECK(read(self->doorbell, &count, sizeof count) < 0);
    pthread_cleanup_pop(0);
}

static void poll_until_cancelled(struct actor *self)
{
    pthread_cleanup_push(clean_up, self);
    actor_ready(self);
    while (atomic_load(&self->command) == 0) {
        lull_safepoint(self->mutator);
    }
    pthread_testcancel();
    pthread_cleanup_pop(0);
}

static void a_cancelled_thread_outlives_the_stop(void **state)
{
    (void)state;
    /* ThreadSanitizer does not run the handler of a thread that it has let into read(). */
    bool interrupts = !TEST_UNDER_TSAN;
    for (int kind = 0; kind <= interrupts; kind++) {
        lull_world *world = world_create(&(lull_world_options){.signal = kind * FIXTURE_SIGNAL});
        struct actor *actor =
            actor_start(world, kind == 0 ? poll_until_cancelled : read_for_ever, NULL);
        test_sleep(2 * TEST_MS);
        assert_int_equal(kind == 0 ? pthread_cancel(actor->thread) : 0, 0);
        world_stop(world);
        assert_int_equal(pthread_cancel(actor->thread), 0);
        test_sleep(10 * TEST_MS);
        assert_int_equal(atomic_load(&actor->steps), 0);
        lull_world_resume(world);
        atomic_store(&actor->command, 1);
        test_thread_join(actor->thread);
        assert_int_equal(atomic_load(&actor->steps), 1);
        assert_int_equal(close(actor->doorbell), 0);
        free(actor);
        world_destroy(world);
    }
}

static lull_world *starved_world;

/* Simulates a requester that gets no CPU until the helper has sent the signals. */
static void starve(enum test_call call)
{
    (void)call;
    test_before_call = NULL;
    while (lull_world_counter_read(starved_world, LULL_WORLD_SIGNALS) < 2) {
        test_sleep(TEST_MS);
    }
}

static void a_stopped_thread_finishes_the_stop_of_a_starved_requester(void **state)
{
    (void)state;
    starved_world = world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL});
    struct actor *actors[] = {actor_start(starved_world, run_polling, NULL),
                              actor_start(starved_world, run_without_polling, NULL),
                              actor_start(starved_world, run_without_polling, NULL)};
    test_before_call = starve;
    world_stop(starved_world);
    assert_true(test_before_call == NULL);
    for (size_t i = 0; i < TEST_COUNT(actors); i++) {
        actor_check_stopped(actors[i]);
    }
    lull_world_resume(starved_world);
    for (size_t i = 0; i < TEST_COUNT(actors); i++) {
        actor_end(actors[i]);
    }
    world_destroy(starved_world);
}

struct group {
    lull_world *world;
    atomic_uint attached;
    atomic_uint resumed;
    atomic_bool was_stopped;
    unsigned low_priority_every;
};

static void poll_until_stopped(void *arg, unsigned index)
{
    struct group *group = arg;
    if (index % group->low_priority_every == 0) {
        CHECK(setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + 1) == 0);
    }
    lull_mutator *self = NULL;
    CHECK(lull_mutator_attach(group->world, NULL, &self) == 0);
    atomic_fetch_add(&group->attached, 1);
    while (!atomic_load(&group->was_stopped)) {
        test_sleep(TEST_MS);
        lull_safepoint(self);
    }
    atomic_fetch_add(&group->resumed, 1);
}

/* There are more threads than wait queues, and some or all of them have a low priority. */
static void a_resume_wakes_one_thread_which_wakes_the_rest(void **state)
{
    (void)state;
    enum {
        THREADS = 80
    };
    for (unsigned every = 1; every <= 8; every *= 8) {
        struct group group = {.world = world_create(NULL), .low_priority_every = every};
        struct test_team *team = test_team_start(THREADS, poll_until_stopped, &group);
        test_await(&group.attached, THREADS);
        world_stop(group.world);
        atomic_store(&group.was_stopped, true);
        /*
         * Wait until the helper's timer has expired, after which it sleeps like the other threads.
         */
        test_sleep(10 * TEST_MS);
        test_team_await_sleep(team);
        unsigned wakes = test_calls[TEST_CALL_FUTEX_WAKE];
        lull_world_resume(group.world);
        assert_int_equal(test_calls[TEST_CALL_FUTEX_WAKE], wakes + 1);
        test_team_join(team);
        assert_int_equal(atomic_load(&group.resumed), THREADS);
        world_destroy(group.world);
    }
}

static void running_out_of_memory_loses_nothing(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    lull_mutator *self = NULL;
    atomic_store(&has_no_memory, true);
    CHECK_ERROR(lull_world_create(NULL, &(lull_world *){NULL}), -ENOMEM, "memory");
    CHECK_ERROR(lull_mutator_attach(world, NULL, &self), -ENOMEM, "memory");
    atomic_store(&has_no_memory, false);
    assert_null(lull_mutator_current(world));
    assert_int_equal(lull_mutator_attach(world, NULL, &self), 0);
    lull_mutator_detach(self);
    unsigned before = atomic_load(&allocations);
    assert_int_equal(lull_mutator_attach(world, NULL, &self), 0);
    assert_int_equal(atomic_load(&allocations), before);
    lull_mutator_detach(self);
    world_destroy(world);
}

static void bad_options_are_refused(void **state)
{
    (void)state;
    lull_world *world = NULL;
    const int numbers[] = {-1, SIGKILL, SIGSEGV, SIGCONT, SIGRTMIN - 1, NSIG};
    for (size_t i = 0; i < TEST_COUNT(numbers); i++) {
        lull_world_options options = {.size = sizeof options, .signal = numbers[i]};
        CHECK_ERROR(lull_world_create(&options, &world), -EINVAL, "signal");
    }
    lull_world_options flagged = {.size = sizeof flagged, .flags = UINT64_C(1) << 40};
    CHECK_ERROR(lull_world_create(&flagged, &world), -EINVAL, "no flag");
    flagged.flags = LULL_WORLD_ANY_STACK;
    CHECK_ERROR(lull_world_create(&flagged, &world), -EINVAL, "`signal`");
    flagged = (lull_world_options){
        .size = sizeof flagged, .signal = SIGURG, .grace_ns = 1, .flags = LULL_WORLD_NO_GRACE};
    CHECK_ERROR(lull_world_create(&flagged, &world), -EINVAL, "`grace_ns`");
    CHECK_ERROR(lull_world_create(&(lull_world_options){0}, &world), -EINVAL, "size");
    CHECK_ERROR(lull_world_create(NULL, NULL), -EINVAL, "`out`");
    test_setenv("LULL_WAIT", "never");
    CHECK_ERROR(lull_world_create(NULL, &world), -EINVAL, "LULL_WAIT");
    test_setenv("LULL_WAIT", NULL);
    assert_null(world);

    world = world_create(NULL);
    lull_mutator_options options = {.size = sizeof options, .stack_low = &options};
    CHECK_ERROR(lull_mutator_attach(world, &options, &(lull_mutator *){NULL}), -EINVAL, "stack");
    world_destroy(world);
}

static int stop_in_a_callback(lull_source *source, void *world)
{
    (void)source;
    CHECK_ERROR(lull_world_stop(world, LULL_FOREVER), -EDEADLK, "callback");
    CHECK(lull_world_stop(world, 0) == 0);
    lull_world_resume(world);
    lull_mutator *self = NULL;
    CHECK(lull_mutator_attach(world, NULL, &self) == 0);
    CHECK_ERROR(lull_mutator_suspend(self, 0), -EDEADLK, "callback");
    lull_mutator_detach(self);
    return 1;
}

static void calls_in_the_wrong_state_are_refused(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    lull_mutator *self = NULL;
    assert_int_equal(lull_mutator_attach(world, NULL, &self), 0);
    CHECK_ERROR(lull_mutator_attach(world, NULL, &self), -EEXIST, "already");
    CHECK_ERROR(lull_mutator_set_stack(self, &self, &self), -EINVAL, "stack");
    CHECK_ERROR(lull_world_visit(world, capture_view, NULL), -EINVAL, "stopped");
    CHECK_ERROR(lull_world_destroy(world), -EBUSY, "1 thread");
    lull_mutator_detach(self);
    lull_world_resume(world);
    world_stop(world);
    CHECK_ERROR(lull_world_stop(world, LULL_FOREVER), -EDEADLK, "already");
    CHECK_ERROR(lull_world_destroy(world), -EBUSY, "resume");
    lull_world_resume(world);

    lull_engine *engine = NULL;
    lull_source_options options = {
        .size = sizeof options, .poll = stop_in_a_callback, .arg = world};
    assert_int_equal(lull_engine_create(NULL, &engine), 0);
    assert_int_equal(lull_source_add(engine, &options, &(lull_source *){NULL}), 0);
    assert_int_equal(lull_progress(engine), 1);
    lull_engine_destroy(engine);
    world_destroy(world);
}

int main(void)
{
    CHECK(pthread_atfork(NULL, NULL, replace_world_after_fork) == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stops_allocate_nothing_and_take_no_lock),
        cmocka_unit_test(threads_may_be_stopped_inside_the_allocator),
        cmocka_unit_test(a_thread_may_fork_during_a_stop),
        cmocka_unit_test(a_fork_handler_older_than_the_first_world_may_create_a_new_one),
        cmocka_unit_test(a_cancelled_thread_outlives_the_stop),
        cmocka_unit_test(a_stopped_thread_finishes_the_stop_of_a_starved_requester),
        cmocka_unit_test(a_resume_wakes_one_thread_which_wakes_the_rest),
        cmocka_unit_test(running_out_of_memory_loses_nothing),
        cmocka_unit_test(bad_options_are_refused),
        cmocka_unit_test(calls_in_the_wrong_state_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
