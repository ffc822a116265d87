/*
 * Stops the world repeatedly while threads attach, detach, enter native regions and request stops
 * of their own. Each attached thread counts its steps, and no count may change while the world is
 * stopped.
 *
 * The arguments are the number of stops, and "fenced" to run as if membarrier were forbidden.
 */
#include "fixture.h"
#include "support/kernel.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 6,
    MAX_MUTATORS = SLOTS + 1,
    SLOW_STOPS = 20000
};

/* A slot is filled by one thread after another, each of which attaches for a while. */
struct slot {
    uint64_t random;
    lull_mutator *mutator;
    /*
     * Not atomic, so that ThreadSanitizer checks the stop's orderings. They are equal at every
     * poll.
     */
    unsigned left;
    unsigned right;
    atomic_uint steps;
    atomic_bool is_inside; /* between attaching and detaching */
    _Atomic(lull_mutator *) published;
};

static lull_world *world;
static struct slot slots[SLOTS];
static atomic_uint stops;
static atomic_uint thread_count;
static atomic_uint seen[LULL_MUTATOR_LATE + 1];
static atomic_bool is_stopped;
static unsigned wanted_stops;

static bool is_over(void)
{
    return atomic_load_explicit(&stops, memory_order_relaxed) >= wanted_stops;
}

static unsigned steps_of(struct slot *slot)
{
    return atomic_load_explicit(&slot->steps, memory_order_relaxed);
}

static void step(struct slot *slot)
{
    atomic_store_explicit(&slot->steps, steps_of(slot) + 1, memory_order_relaxed);
    CHECK(!atomic_load_explicit(&is_stopped, memory_order_relaxed));
}

static void mutate(struct slot *slot)
{
    lull_no_interrupt_enter(slot->mutator);
    slot->left++;
    step(slot);
    slot->right++;
    lull_no_interrupt_leave(slot->mutator);
}

struct snapshot {
    unsigned count;
    struct slot *slots[MAX_MUTATORS];
    unsigned steps[MAX_MUTATORS];
};

static void add_to_snapshot(const lull_mutator_view *view, void *arg)
{
    struct snapshot *snapshot = arg;
    struct slot *slot = view->data;
    atomic_fetch_add_explicit(&seen[view->state], 1, memory_order_relaxed);
    CHECK(snapshot->count < MAX_MUTATORS && view->stack_low < view->stack_high);
    CHECK(slot->left == slot->right);
    slot->left = ++slot->right;
    snapshot->slots[snapshot->count] = slot;
    snapshot->steps[snapshot->count++] = steps_of(slot);
}

static void check_snapshot(const struct snapshot *snapshot, uint64_t *random)
{
    if (test_below(random, 8) == 0) {
        test_random_pause(random);
    }
    for (unsigned i = 0; i < snapshot->count; i++) {
        CHECK(steps_of(snapshot->slots[i]) == snapshot->steps[i]);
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
    struct snapshot snapshot = {0};
    CHECK(lull_world_visit(world, add_to_snapshot, &snapshot) == (int)snapshot.count);
    for (struct slot *slot = slots; slot < slots + SLOTS; slot++) {
        bool is_counted = false;
        for (unsigned i = 0; i < snapshot.count; i++) {
            is_counted |= snapshot.slots[i] == slot;
        }
        CHECK(is_counted || !atomic_load_explicit(&slot->is_inside, memory_order_relaxed));
    }
    check_snapshot(&snapshot, random);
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
    struct snapshot snapshot = {0};
    add_to_snapshot(view, &snapshot);
    check_snapshot(&snapshot, random);
}

static void handshake(uint64_t *random)
{
    lull_mutator *other = atomic_load(&slots[test_below(random, SLOTS)].published);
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

static void act(struct slot *slot)
{
    uint64_t choice = test_below(&slot->random, 1000);
    if (choice < 550) {
        lull_safepoint(slot->mutator);
    } else if (choice < 940) {
        lull_native_enter(slot->mutator);
        lull_native_leave(slot->mutator);
    } else if (choice < 990) {
        lull_native_call(slot->mutator, sleep_natively, &slot->random);
    } else if (choice < 993) {
        /* Do not poll for longer than the grace period. */
        for (uint64_t end = lull_now() + 40 * TEST_US; lull_now() < end;) {
            step(slot);
        }
    } else if (choice < 998) {
        stop_and_check(&slot->random);
    } else {
        handshake(&slot->random);
    }
}

static void *run_mutator(void *arg)
{
    struct slot *slot = arg;
    lull_mutator_options options = {.size = sizeof options, .data = slot};
    CHECK(lull_mutator_attach(world, &options, &slot->mutator) == 0);
    atomic_store_explicit(&slot->is_inside, true, memory_order_relaxed);
    atomic_store(&slot->published, slot->mutator);
    for (uint64_t acts = test_below(&slot->random, 600); acts > 0; acts--) {
        mutate(slot);
        act(slot);
    }
    atomic_store_explicit(&slot->is_inside, false, memory_order_relaxed);
    uint64_t ending = test_below(&slot->random, 3);
    if (ending == 0) {
        lull_mutator_detach(slot->mutator);
    } else if (ending == 1) {
        lull_native_enter(slot->mutator);
    }
    return NULL;
}

static void fill_slot(void *unused, unsigned index)
{
    (void)unused;
    slots[index].random = test_seed(index + 1);
    while (!is_over()) {
        test_thread_join(test_thread_start(run_mutator, &slots[index]));
        atomic_fetch_add_explicit(&thread_count, 1, memory_order_relaxed);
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
    struct test_team *team = test_team_start(SLOTS, fill_slot, NULL);
    while (!is_over()) {
        stop_and_check(&random);
        if (test_below(&random, 4) == 0) {
            test_sleep(TEST_US);
        }
    }
    test_team_join(team);
    printf("%u stops, %u threads; seen polled %u, native %u, interrupted %u; %u timeouts\n", stops,
           thread_count, seen[LULL_MUTATOR_POLLED], seen[LULL_MUTATOR_NATIVE],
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
    /* In the guest with 16 emulated CPUs, a stop takes hundreds of times as long. */
    wanted_stops =
        getenv("TEST_SLOW") != NULL && wanted_stops > SLOW_STOPS ? SLOW_STOPS : wanted_stops;
    atomic_store(&test_refuse_membarrier, argc > 2 && strcmp(argv[2], "fenced") == 0);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_attached_thread_moves_while_the_world_is_stopped)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
