/* What a visitor finds in registers and stacks. */
#include "fixture.h"
#include "sys/frame.h"

#include <stdlib.h>
#include <ucontext.h>

#if defined(__x86_64__)
#define PRESERVED "r13"
#define PRESERVED_NUMBER 13
#define SCRATCH "r10"
#define SCRATCH_NUMBER 10
#define VECTOR "x"
#define STACK_POINTER_NUMBER 7
#elif defined(__aarch64__)
#define PRESERVED "x23"
#define PRESERVED_NUMBER 23
#define SCRATCH "x10"
#define SCRATCH_NUMBER 10
#define VECTOR "w"
#define STACK_POINTER_NUMBER 31
#endif

#if defined(PRESERVED)
#define IN(name) __asm__(name)
#else
#define IN(name)
#define VECTOR "r"
#endif

/*
 * Each root is computed from this seed in the location under test, so that no stray copy of it can
 * make the test pass.
 */
static volatile uintptr_t seed = (uintptr_t)UINT64_C(0x5eed5eed5eed5eed);

#define ROOT(number) (seed + (number))
#define KEEP(value, location) __asm__ volatile("" : "+" location(value))

enum root {
    POLLED = 1,
    NATIVE,
    CALLED,
    REQUESTING,
    INTERRUPTED,
    IN_VECTOR,
    ON_STACK,
    IN_LEAF,
    ABSENT
};

struct search {
    lull_mutator *mutator;
    enum root root;
    int number; /* of the register that must hold it, or -1 */
    bool is_found;
};

static void search_view(const lull_mutator_view *view, void *arg)
{
    struct search *search = arg;
    if (view->mutator != search->mutator) {
        return;
    }
    search->is_found = view_holds(view, ROOT(search->root));
#if LULL_CONTEXT_HAS_STACK_POINTER
    CHECK(search->number < 0 || view->registers[search->number] == ROOT(search->root));
    CHECK(view->registers[STACK_POINTER_NUMBER] == (uintptr_t)view->stack_pointer);
#endif
}

#if !defined(PRESERVED)
#define PRESERVED_NUMBER (-1)
#define SCRATCH_NUMBER (-1)
#endif

static bool finds(struct actor *actor, enum root root, int number)
{
    struct search search = {actor->mutator, root, number, false};
    CHECK(lull_world_visit(actor->world, search_view, &search) > 0);
    return search.is_found;
}

static void *block(void *actor)
{
    actor_ready(actor);
    actor_block(actor);
    return NULL;
}

static void hold_at_a_poll(struct actor *self)
{
    register uintptr_t root IN(PRESERVED) = ROOT(POLLED);
    KEEP(root, "r");
    actor_ready(self);
    while (actor_step(self)) {
        KEEP(root, "r");
        lull_safepoint(self->mutator);
        KEEP(root, "r");
    }
}

static void hold_in_a_region(struct actor *self)
{
    register uintptr_t root IN(PRESERVED) = ROOT(NATIVE);
    KEEP(root, "r");
    lull_native_enter(self->mutator);
    KEEP(root, "r");
    block(self);
    lull_native_leave(self->mutator);
}

static void hold_in_a_call(struct actor *self)
{
    register uintptr_t root IN(PRESERVED) = ROOT(CALLED);
    KEEP(root, "r");
    lull_native_call(self->mutator, block, self);
    KEEP(root, "r");
}

static void a_call_keeps_the_preserved_registers_and_its_address(void **state)
{
    (void)state;
    void (*const bodies[])(struct actor *) = {hold_at_a_poll, hold_in_a_region, hold_in_a_call};
    lull_world *world = world_create(NULL);
    for (unsigned i = 0; i < TEST_COUNT(bodies); i++) {
        struct actor *actor = actor_start(world, bodies[i], NULL);
        world_stop(world);
        assert_true(finds(actor, POLLED + i, PRESERVED_NUMBER));
        assert_false(finds(actor, ABSENT, -1));
        lull_mutator_view view = view_of(world, actor->mutator);
        assert_in_range((uintptr_t)view.address - (uintptr_t)bodies[i], 1, 1024);
        assert_ptr_equal(view.stack_low, view.stack_pointer);
        lull_world_resume(world);
        actor_end(actor);
    }
    world_destroy(world);
}

static void the_requester_is_seen_as_it_is_at_the_visit(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct search search = {.root = REQUESTING, .number = PRESERVED_NUMBER};
    assert_int_equal(lull_mutator_attach(world, NULL, &search.mutator), 0);
    world_stop(world);
    register uintptr_t root IN(PRESERVED) = ROOT(REQUESTING);
    KEEP(root, "r");
    int count = lull_world_visit(world, search_view, &search);
    KEEP(root, "r");
    assert_true(count == 1 && search.is_found);
    lull_world_resume(world);
    lull_mutator_detach(search.mutator);
    world_destroy(world);
}

/* It calls nothing, so on x86-64 its variable lies in the red zone. */
__attribute__((noinline, no_sanitize("address", "undefined"))) static void
spin_in_a_leaf(struct actor *self)
{
    volatile uintptr_t local = ROOT(IN_LEAF);
    union {
        uintptr_t word;
        double real;
    } bits = {ROOT(IN_VECTOR)};
    double vector = bits.real;
    KEEP(vector, VECTOR);
    register uintptr_t root IN(SCRATCH) = ROOT(INTERRUPTED);
    KEEP(root, "r");
    atomic_store(&self->is_ready, 1);
    while (!atomic_load(&self->must_end)) {
        KEEP(root, "r");
        KEEP(vector, VECTOR);
    }
    (void)local;
}

static void hold_without_polls(struct actor *self)
{
    volatile uintptr_t local = ROOT(ON_STACK);
    spin_in_a_leaf(self);
    (void)local;
}

static void a_signal_keeps_every_register_and_the_red_zone(void **state)
{
    (void)state;
    lull_world *world = world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL});
    struct actor *actor = actor_start(world, hold_without_polls, NULL);
    world_stop(world);
    assert_int_equal(view_of(world, actor->mutator).state, LULL_MUTATOR_INTERRUPTED);
    /* ThreadSanitizer runs the handler some time after it has taken the context. */
    if (!TEST_UNDER_TSAN) {
        assert_true(finds(actor, INTERRUPTED, SCRATCH_NUMBER));
        assert_true(finds(actor, IN_VECTOR, -1));
        assert_true(finds(actor, ON_STACK, -1));
        assert_true(finds(actor, IN_LEAF, -1));
        assert_false(finds(actor, ABSENT, -1));
    }
    lull_world_resume(world);
    actor_end(actor);
    world_destroy(world);
}

enum {
    COROUTINE_BYTES = 256 * 1024
};

static struct actor *coroutine_actor;

/* At command 1, the coroutine sets its stack range. */
static void run_coroutine(void)
{
    char *stack = coroutine_actor->arg;
    actor_ready(coroutine_actor);
    while (actor_step(coroutine_actor)) {
        if (test_take_one(&coroutine_actor->command)) {
            CHECK(lull_mutator_set_stack(coroutine_actor->mutator, stack,
                                         stack + COROUTINE_BYTES) == 0);
            lull_mutator_set_data(coroutine_actor->mutator, stack);
        }
    }
}

static void switch_stacks(struct actor *self)
{
    ucontext_t main_context;
    ucontext_t coroutine_context;
    coroutine_actor = self;
    CHECK(getcontext(&coroutine_context) == 0);
    coroutine_context.uc_stack = (stack_t){.ss_sp = self->arg, .ss_size = COROUTINE_BYTES};
    coroutine_context.uc_link = &main_context;
    makecontext(&coroutine_context, run_coroutine, 0);
    CHECK(swapcontext(&main_context, &coroutine_context) == 0);
    CHECK(lull_mutator_set_stack(self->mutator, NULL, NULL) == 0);
    world_stop(self->world);
    lull_mutator_view view = view_of(self->world, self->mutator);
    CHECK(view.stack_low <= __builtin_frame_address(0) &&
          __builtin_frame_address(0) < view.stack_high);
    lull_world_resume(self->world);
}

static void a_coroutine_is_interrupted_only_on_the_stack_that_it_has_named(void **state)
{
    (void)state;
    char *stack = test_allocate(COROUTINE_BYTES);
    lull_world *world = world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL});
    struct actor *actor = actor_start(world, switch_stacks, stack);
    CHECK_ERROR(lull_world_stop(world, lull_now() + 10 * TEST_MS), -ETIMEDOUT, "1 thread");
    atomic_store(&actor->command, 1);
    test_await(&actor->steps, atomic_load(&actor->steps) + 2);
    world_stop(world);
    lull_mutator_view view = view_of(world, actor->mutator);
    assert_ptr_equal(view.stack_high, stack + COROUTINE_BYTES);
    assert_true((const char *)view.stack_low > stack);
    assert_ptr_equal(view.data, stack);
    lull_world_resume(world);
    actor_end(actor);
    world_destroy(world);
    free(stack);
}

static void with_the_flag_a_coroutine_is_interrupted_on_any_stack(void **state)
{
    (void)state;
    char *stack = test_allocate(COROUTINE_BYTES);
    lull_world *world = world_create(
        &(lull_world_options){.signal = FIXTURE_SIGNAL, .flags = LULL_WORLD_ANY_STACK});
    struct actor *actor = actor_start(world, switch_stacks, stack);
    world_stop(world);
    actor_check_stopped(actor);
    lull_mutator_view outside = view_of(world, actor->mutator);
    assert_ptr_equal(outside.stack_low, outside.stack_high);
    assert_in_range((uintptr_t)outside.stack_pointer - outside.red_zone, (uintptr_t)stack,
                    (uintptr_t)stack + COROUTINE_BYTES);
    atomic_store(&actor->command, 1);
    lull_world_resume(world);
    test_await(&actor->steps, atomic_load(&actor->steps) + 2);
    world_stop(world);
    lull_mutator_view inside = view_of(world, actor->mutator);
    assert_int_equal(inside.red_zone, outside.red_zone);
    assert_ptr_equal((const char *)inside.stack_pointer - inside.red_zone, inside.stack_low);
    lull_world_resume(world);
    actor_end(actor);
    world_destroy(world);
    free(stack);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_keeps_the_preserved_registers_and_its_address),
        cmocka_unit_test(the_requester_is_seen_as_it_is_at_the_visit),
        cmocka_unit_test(a_signal_keeps_every_register_and_the_red_zone),
        cmocka_unit_test(a_coroutine_is_interrupted_only_on_the_stack_that_it_has_named),
        cmocka_unit_test(with_the_flag_a_coroutine_is_interrupted_on_any_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
