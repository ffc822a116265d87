/* Worlds that share threads. */
#include "fixture.h"

#include <string.h>

enum {
    WORLDS = 3,
    MUTATORS = 3,
    STOPS = 30
};

struct universe {
    lull_world *worlds[WORLDS];
    /* A mutator's entry for a world is odd while that world must not see it as stopped. */
    atomic_uint phases[WORLDS][MUTATORS];
    atomic_uint ready;
    atomic_uint satisfied;
    bool requesters_are_native;
};

static lull_mutator *attach(lull_world *world)
{
    lull_mutator *self = NULL;
    CHECK(lull_mutator_attach(world, NULL, &self) == 0);
    return self;
}

/* Uses each world in turn, and reaches the safepoints of the next in the middle of that. */
static void mutate(struct universe *universe, unsigned index)
{
    lull_mutator *own[WORLDS];
    for (unsigned world = 0; world < WORLDS; world++) {
        own[world] = attach(universe->worlds[world]);
    }
    atomic_fetch_add(&universe->ready, 1);
    uint64_t random = test_seed(index);
    while (atomic_load(&universe->satisfied) < WORLDS) {
        unsigned world = (unsigned)test_below(&random, WORLDS);
        lull_mutator *next = own[(world + 1) % WORLDS];
        lull_no_interrupt_enter(own[world]);
        atomic_fetch_add(&universe->phases[world][index], 1);
        if (test_below(&random, 2) == 0) {
            lull_safepoint(next);
        } else {
            lull_native_enter(next);
            lull_native_leave(next);
        }
        atomic_fetch_add(&universe->phases[world][index], 1);
        lull_no_interrupt_leave(own[world]);
    }
}

static void stop_and_check(struct universe *universe, unsigned world, uint64_t *random)
{
    unsigned phases[MUTATORS];
    world_stop(universe->worlds[world]);
    for (unsigned index = 0; index < MUTATORS; index++) {
        phases[index] = atomic_load(&universe->phases[world][index]);
        CHECK(phases[index] % 2 == 0);
    }
    test_random_pause(random);
    for (unsigned index = 0; index < MUTATORS; index++) {
        CHECK(atomic_load(&universe->phases[world][index]) == phases[index]);
    }
    lull_world_resume(universe->worlds[world]);
}

/* Each requester continues until all have made their stops, so one that starved would hang. */
static void request(struct universe *universe, unsigned world)
{
    lull_mutator *own[WORLDS];
    for (unsigned other = 0; other < WORLDS; other++) {
        own[other] = attach(universe->worlds[other]);
        if (other != world && universe->requesters_are_native) {
            lull_native_enter(own[other]);
        }
    }
    atomic_fetch_add(&universe->ready, 1);
    test_await(&universe->ready, MUTATORS + WORLDS);
    uint64_t random = test_seed(MUTATORS + world);
    for (unsigned stops = 1; atomic_load(&universe->satisfied) < WORLDS; stops++) {
        stop_and_check(universe, world, &random);
        atomic_fetch_add(&universe->satisfied, stops == STOPS);
        for (unsigned other = 0; other < WORLDS; other++) {
            lull_safepoint(own[other]);
        }
    }
}

static void mutate_or_request(void *universe, unsigned index)
{
    if (index < MUTATORS) {
        mutate(universe, index);
    } else {
        request(universe, index - MUTATORS);
    }
}

static void concurrent_stops_neither_deadlock_nor_find_a_thread_at_a_wrong_place(void **state)
{
    (void)state;
    const int signals[][WORLDS] = {{0, 0, 0},
                                   {FIXTURE_SIGNAL, FIXTURE_SIGNAL + 1, SIGURG},
                                   {FIXTURE_SIGNAL, FIXTURE_SIGNAL, 0}};
    for (unsigned kind = 0; kind < 2 * TEST_COUNT(signals); kind++) {
        struct universe universe = {.requesters_are_native = kind % 2 == 0};
        for (unsigned world = 0; world < WORLDS; world++) {
            universe.worlds[world] =
                world_create(&(lull_world_options){.signal = signals[kind / 2][world]});
        }
        test_team_run(MUTATORS + WORLDS, mutate_or_request, &universe);
        for (unsigned world = 0; world < WORLDS; world++) {
            world_destroy(universe.worlds[world]);
        }
    }
}

/* The word is on the thread's stack or in a register, and nowhere else that a view shows. */
#define SECRET ((uintptr_t)0x5ec2e75e)

/* `arg` is the second world. Command 1 makes the thread poll there too. */
static void poll_in_two_worlds(struct actor *self)
{
    volatile uintptr_t secret = SECRET;
    lull_mutator *second = attach(self->arg);
    actor_ready(self);
    while (actor_step(self)) {
        lull_safepoint(self->mutator);
        if (atomic_load(&self->command) == 1) {
            lull_safepoint(second);
        }
    }
    (void)secret;
}

static void check_secret(const lull_mutator_view *view, void *state)
{
    CHECK(view->state == *(lull_mutator_state *)state && view_holds(view, SECRET));
}

static void check_nested_stop(lull_world_options options, lull_mutator_state expected)
{
    lull_world *first = world_create(NULL);
    lull_world *second = world_create(&options);
    struct actor *actor = actor_start(first, poll_in_two_worlds, second);
    world_stop(first);
    world_stop(second);
    CHECK(lull_world_visit(second, check_secret, &expected) == 1);
    /* The thread stays stopped for either world alone, and is still at the first one's poll. */
    lull_world_resume(first);
    actor_check_stopped(actor);
    world_stop(first);
    lull_world_resume(second);
    actor_check_stopped(actor);
    CHECK(view_of(first, actor->mutator).state == LULL_MUTATOR_POLLED);
    lull_world_resume(first);
    actor_await_step(actor);
    actor_end(actor);
    world_destroy(first);
    world_destroy(second);
}

static void stops_nest_if_the_second_world_allows_the_place(void **state)
{
    (void)state;
    check_nested_stop((lull_world_options){.signal = FIXTURE_SIGNAL, .grace_ns = LULL_FOREVER},
                      LULL_MUTATOR_INTERRUPTED);
    check_nested_stop((lull_world_options){.flags = LULL_WORLD_SLEEP_IS_NATIVE},
                      LULL_MUTATOR_NATIVE);
}

static bool is_never_safe(const lull_mutator_view *view, void *arg)
{
    (void)view;
    (void)arg;
    return false;
}

static void stop_and_resume(void *world, unsigned index)
{
    (void)index;
    world_stop(world);
    lull_world_resume(world);
}

static void check_waiting_stop(lull_world_options options)
{
    lull_world *first = world_create(NULL);
    lull_world *second = world_create(&options);
    struct actor *shared = actor_start(first, poll_in_two_worlds, second);
    struct actor *bystander = actor_start(second, run_polling, NULL);
    world_stop(first);
    /* The thread marks itself as held just after it has acknowledged. */
    do {
        CHECK(lull_world_stop(second, lull_now() + 2 * TEST_MS) == -ETIMEDOUT);
    } while (strstr(lull_last_error(), "held by another world") == NULL);

    uint64_t stops = lull_world_counter_read(second, LULL_WORLD_STOPS);
    struct test_team *team = test_team_start(1, stop_and_resume, second);
    test_team_await_sleep(team);
    actor_await_step(bystander);
    CHECK(lull_world_counter_read(second, LULL_WORLD_STOPS) == stops);
    atomic_store(&shared->command, 1);
    lull_world_resume(first);
    test_team_join(team);
    actor_end(shared);
    actor_end(bystander);
    world_destroy(first);
    world_destroy(second);
}

static void otherwise_the_second_stop_waits_and_lets_its_other_threads_run(void **state)
{
    (void)state;
    check_waiting_stop((lull_world_options){0});
    check_waiting_stop((lull_world_options){.signal = FIXTURE_SIGNAL, .is_safe = is_never_safe});
}

static void attach_to_a_stopped_world(struct actor *self)
{
    actor_ready(self);
    attach(self->arg);
    actor_step(self);
}

static void suspend_self(struct actor *self)
{
    lull_mutator *second = attach(self->arg);
    self->arg = second;
    actor_ready(self);
    CHECK(lull_mutator_suspend(second, LULL_FOREVER) == 0);
    actor_step(self);
}

static void a_thread_that_waits_to_attach_or_is_suspended_elsewhere_delays_no_stop(void **state)
{
    (void)state;
    lull_world *first = world_create(&(lull_world_options){.flags = LULL_WORLD_SLEEP_IS_NATIVE});
    lull_world *second = world_create(NULL);
    world_stop(second);
    struct actor *actor = actor_start(first, attach_to_a_stopped_world, second);
    world_stop(first);
    lull_world_resume(second);
    actor_check_stopped(actor);
    lull_world_resume(first);
    actor_end(actor);

    actor = actor_start(first, suspend_self, second);
    world_stop(first);
    assert_int_equal(lull_mutator_resume(actor->arg), 0);
    actor_check_stopped(actor);
    assert_int_equal(atomic_load(&actor->steps), 0);
    lull_world_resume(first);
    actor_end(actor);
    world_destroy(first);
    world_destroy(second);
}

static struct actor *bystander;
static atomic_uint callbacks_begun;

/* It stands for a callback that needs a lock which the bystander holds. */
static void await_the_bystander(const lull_mutator_view *view, void *unused)
{
    (void)view;
    (void)unused;
    uint64_t signals = lull_world_counter_read(bystander->world, LULL_WORLD_SIGNALS);
    atomic_fetch_add(&callbacks_begun, 1);
    while (lull_world_counter_read(bystander->world, LULL_WORLD_SIGNALS) == signals) {
        test_sleep(50 * TEST_US);
    }
    actor_await_step(bystander);
    actor_await_step(bystander);
}

static void run_both_callbacks(struct actor *self)
{
    const struct actor *late = self->arg;
    lull_mutator *own = attach(late->world);
    actor_ready(self);
    CHECK(lull_mutator_handshake(own, await_the_bystander, NULL, LULL_FOREVER) == 0);
    test_await(&self->command, 1);
    CHECK(lull_world_stop(late->world, 0) == -ETIMEDOUT);
}

static void a_stop_lets_its_threads_run_during_another_worlds_callback(void **state)
{
    (void)state;
    lull_world *first = world_create(&(lull_world_options){.on_late = await_the_bystander});
    lull_world *second =
        world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL, .flags = LULL_WORLD_NO_GRACE});
    bystander = actor_start(second, run_polling, NULL);
    struct actor *late = actor_start(first, run_without_polling, NULL);
    struct actor *requester = actor_start(second, run_both_callbacks, late);
    for (unsigned number = 1; number <= 2; number++) {
        test_await(&callbacks_begun, number);
        world_stop(second);
        lull_world_resume(second);
        atomic_store(&requester->command, 1);
    }
    actor_end(requester);
    actor_end(late);
    actor_end(bystander);
    world_destroy(first);
    world_destroy(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(concurrent_stops_neither_deadlock_nor_find_a_thread_at_a_wrong_place),
        cmocka_unit_test(stops_nest_if_the_second_world_allows_the_place),
        cmocka_unit_test(otherwise_the_second_stop_waits_and_lets_its_other_threads_run),
        cmocka_unit_test(a_thread_that_waits_to_attach_or_is_suspended_elsewhere_delays_no_stop),
        cmocka_unit_test(a_stop_lets_its_threads_run_during_another_worlds_callback),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
