/*
 * Stops without end, while threads come, go, enter native regions and request stops of their own.
 * Each attached thread counts its steps, and no count may change while the world is stopped.
 *
 * The arguments are the number of stops, and "fenced" to run as if membarrier were forbidden.
 */
#include "fixture.h"
#include "support/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SEATS = 6,
    MOST_MUTATORS = SEATS + 1
};

/* A succession of threads, each of which attaches for a while. */
struct seat {
    uint64_t random;
    lull_mutator *mutator;
    /* Plain, so that ThreadSanitizer checks the stop's orderings. Both are always equal at a poll.
     */
    unsigned left;
    unsigned right;
    atomic_uint steps;
    atomic_bool is_inside; /* between attaching and detaching */
    _Atomic(lull_mutator *) published;
};

static lull_world *world;
static struct seat seats[SEATS];
static atomic_uint stops;
static atomic_uint lives;
static atomic_uint seen[LULL_MUTATOR_LATE + 1];
static atomic_bool is_stopped;
static unsigned wanted_stops;

static bool is_over(void)
{
    return atomic_load_explicit(&stops, memory_order_relaxed) >= wanted_stops;
}

static unsigned steps_of(struct seat *seat)
{
    return atomic_load_explicit(&seat->steps, memory_order_relaxed);
}

static void step(struct seat *seat)
{
    atomic_store_explicit(&seat->steps, steps_of(seat) + 1, memory_order_relaxed);
    CHECK(!atomic_load_explicit(&is_stopped, memory_order_relaxed));
}

static void mutate(struct seat *seat)
{
    lull_no_interrupt_enter(seat->mutator);
    seat->left++;
    step(seat);
    seat->right++;
    lull_no_interrupt_leave(seat->mutator);
}

struct census {
    unsigned count;
    struct seat *seats[MOST_MUTATORS];
    unsigned steps[MOST_MUTATORS];
};

static void enter_in_census(const lull_mutator_view *view, void *arg)
{
    struct census *census = arg;
    struct seat *seat = view->data;
    atomic_fetch_add_explicit(&seen[view->state], 1, memory_order_relaxed);
    CHECK(census->count < MOST_MUTATORS && view->stack_low < view->stack_high);
    CHECK(seat->left == seat->right);
    seat->left = ++seat->right;
    census->seats[census->count] = seat;
    census->steps[census->count++] = steps_of(seat);
}

static void check_census(const struct census *census, uint64_t *random)
{
    if (test_below(random, 8) == 0) {
        test_random_pause(random);
    }
    for (unsigned i = 0; i < census->count; i++) {
        CHECK(steps_of(census->seats[i]) == census->steps[i]);
    }
}

static uint64_t some_deadline(uint64_t *random)
{
    return test_below(random, 16) != 0 ? LULL_FOREVER
                                       : lull_now() + test_below(random, 40 * TEST_US);
}

static void stop_and_check(uint64_t *random)
{
    int result = lull_world_stop(world, some_deadline(random));
    if (result != 0) {
        CHECK(result == -ETIMEDOUT);
        return;
    }
    CHECK(!atomic_exchange_explicit(&is_stopped, true, memory_order_relaxed));
    struct census census = {0};
    CHECK(lull_world_visit(world, enter_in_census, &census) == (int)census.count);
    for (struct seat *seat = seats; seat < seats + SEATS; seat++) {
        bool is_counted = false;
        for (unsigned i = 0; i < census.count; i++) {
            is_counted |= census.seats[i] == seat;
        }
        CHECK(is_counted || !atomic_load_explicit(&seat->is_inside, memory_order_relaxed));
    }
    check_census(&census, random);
    atomic_store_explicit(&is_stopped, false, memory_order_relaxed);
    atomic_fetch_add_explicit(&stops, 1, memory_order_relaxed);
    if (test_below(random, 64) == 0) {
        lull_world_resume_patched(world, NULL, 0);
    } else {
        lull_world_resume(world);
    }
}

static void check_one(const lull_mutator_view *view, void *random)
{
    struct census census = {0};
    enter_in_census(view, &census);
    check_census(&census, random);
}

static void shake_hands(uint64_t *random)
{
    lull_mutator *other = atomic_load(&seats[test_below(random, SEATS)].published);
    if (other != NULL) {
        int result = lull_mutator_handshake(other, check_one, random, some_deadline(random));
        CHECK(result == 0 || result == -ESRCH || result == -ETIMEDOUT);
    }
}

static void *sleep_natively(void *random)
{
    /* nanosleep() fails after any signal. */
    CHECK(nanosleep(&(struct timespec){.tv_nsec = (long)test_below(random, 20000)}, NULL) == 0);
    return NULL;
}

static void act(struct seat *seat)
{
    uint64_t choice = test_below(&seat->random, 1000);
    if (choice < 550) {
        lull_safepoint(seat->mutator);
    } else if (choice < 940) {
        lull_native_enter(seat->mutator);
        lull_native_leave(seat->mutator);
    } else if (choice < 990) {
        lull_native_call(seat->mutator, sleep_natively, &seat->random);
    } else if (choice < 993) {
        /* Deaf for longer than the grace. */
        for (uint64_t end = lull_now() + 40 * TEST_US; lull_now() < end;) {
            step(seat);
        }
    } else if (choice < 998) {
        stop_and_check(&seat->random);
    } else {
        shake_hands(&seat->random);
    }
}

static void *live(void *arg)
{
    struct seat *seat = arg;
    lull_mutator_options options = {.size = sizeof options, .data = seat};
    CHECK(lull_mutator_attach(world, &options, &seat->mutator) == 0);
    atomic_store_explicit(&seat->is_inside, true, memory_order_relaxed);
    atomic_store(&seat->published, seat->mutator);
    for (uint64_t acts = test_below(&seat->random, 600); acts > 0; acts--) {
        mutate(seat);
        act(seat);
    }
    atomic_store_explicit(&seat->is_inside, false, memory_order_relaxed);
    uint64_t ending = test_below(&seat->random, 3);
    if (ending == 0) {
        lull_mutator_detach(seat->mutator);
    } else if (ending == 1) {
        lull_native_enter(seat->mutator);
    }
    return NULL;
}

static void fill_seat(void *unused, unsigned index)
{
    (void)unused;
    seats[index].random = test_seed(index + 1);
    while (!is_over()) {
        test_thread_join(test_thread_start(live, &seats[index]));
        atomic_fetch_add_explicit(&lives, 1, memory_order_relaxed);
    }
}

static bool is_sometimes_safe(const lull_mutator_view *view, void *unused)
{
    (void)unused;
    return (lull_ticks() + (uintptr_t)view->address) % 5 != 0;
}

static void no_attached_thread_moves_while_the_world_is_stopped(void **state)
{
    (void)state;
    world = world_create(&(lull_world_options){
        .signal = FIXTURE_SIGNAL, .grace_ns = 10 * TEST_US, .is_safe = is_sometimes_safe});
    uint64_t random = test_seed(0);
    struct test_team *team = test_team_start(SEATS, fill_seat, NULL);
    while (!is_over()) {
        stop_and_check(&random);
        if (test_below(&random, 4) == 0) {
            test_sleep(TEST_US);
        }
    }
    test_team_join(team);
    printf("%u stops, %u threads; seen polled %u, native %u, interrupted %u; %u timeouts\n", stops,
           lives, seen[LULL_MUTATOR_POLLED], seen[LULL_MUTATOR_NATIVE],
           seen[LULL_MUTATOR_INTERRUPTED],
           (unsigned)lull_world_counter_read(world, LULL_WORLD_TIMEOUTS));
    assert_int_equal(lull_world_counter_read(world, LULL_WORLD_STOPS), stops);
    assert_true(seen[LULL_MUTATOR_POLLED] > 0 && seen[LULL_MUTATOR_NATIVE] > 0);
    world_destroy(world);
}

int main(int argc, char **argv)
{
    CHECK(argc > 1);
    wanted_stops = (unsigned)strtoul(argv[1], NULL, 10);
    atomic_store(&test_refuse_membarrier, argc > 2 && strcmp(argv[2], "fenced") == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_attached_thread_moves_while_the_world_is_stopped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
