/* Handshakes, and resuming after a patch. */
#include "fixture.h"
#include "safepoint/state.h"
#include "support/kernel.h"

#include <string.h>
#include <sys/mman.h>

struct handshake {
    struct actor *target;
    struct actor *bystander;
    lull_mutator_state state;
    unsigned calls;
};

static void check_handshake(const lull_mutator_view *view, void *arg)
{
    struct handshake *handshake = arg;
    CHECK(view->data == handshake->target && view->state == handshake->state);
    CHECK(view->stack_low < view->stack_high);
    actor_check_stopped(handshake->target);
    actor_await_step(handshake->bystander);
    CHECK_ERROR(lull_world_stop(handshake->target->world, 0), -EDEADLK, "already");
    handshake->calls++;
}

static void a_handshake_stops_one_thread_alone(void **state)
{
    (void)state;
    void (*const bodies[])(struct actor *) = {[LULL_MUTATOR_POLLED] = run_polling,
                                              [LULL_MUTATOR_NATIVE] = run_native,
                                              [LULL_MUTATOR_INTERRUPTED] = run_without_polling};
    for (lull_mutator_state kind = 0; kind < TEST_COUNT(bodies); kind++) {
        int number = kind == LULL_MUTATOR_POLLED ? 0 : FIXTURE_SIGNAL;
        lull_world *world = world_create(&(lull_world_options){.signal = number});
        struct handshake handshake = {actor_start(world, bodies[kind], NULL),
                                      actor_start(world, run_polling, NULL), kind, 0};
        assert_int_equal(lull_mutator_handshake(handshake.target->mutator, check_handshake,
                                                &handshake, LULL_FOREVER),
                         0);
        assert_int_equal(handshake.calls, 1);
        assert_int_equal(lull_world_counter_read(world, LULL_WORLD_HANDSHAKES), 1);
        assert_int_equal(lull_world_counter_read(world, LULL_WORLD_STOPS), 0);
        actor_end(handshake.target);
        actor_end(handshake.bystander);
        world_destroy(world);
    }
}

static void a_handshake_handles_the_caller_a_timeout_and_a_detached_thread(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct capture capture = {0};
    assert_int_equal(lull_mutator_attach(world, NULL, &capture.mutator), 0);
    assert_int_equal(lull_mutator_handshake(capture.mutator, capture_view, &capture, 0), 0);
    assert_int_equal(capture.view.state, LULL_MUTATOR_REQUESTING);
    lull_mutator_detach(capture.mutator);

    struct actor *actor = actor_start(world, run_without_polling, NULL);
    capture = (struct capture){.mutator = actor->mutator};
    CHECK_ERROR(
        lull_mutator_handshake(capture.mutator, capture_view, &capture, lull_now() + TEST_MS),
        -ETIMEDOUT, "1 thread");
    actor_end(actor);
    CHECK_ERROR(lull_mutator_handshake(capture.mutator, capture_view, &capture, LULL_FOREVER),
                -ESRCH, "detached");
    assert_int_equal(capture.count, 0);
    world_destroy(world);
}

enum {
    CODE_BYTES = 4096
};

/* Writes a function that returns `value`, which is below 65,536. */
static void emit(unsigned char *code, uint32_t value)
{
#if defined(__x86_64__)
    static const unsigned char function[] = {0xf3, 0x0f, 0x1e, 0xfa, 0xb8, 0, 0, 0, 0, 0xc3};
    memcpy(code, function, sizeof function);
    memcpy(code + 5, &value, sizeof value);
#elif defined(__aarch64__)
    const uint32_t function[] = {0x52800000 | value << 5, 0xd65f03c0};
    memcpy(code, function, sizeof function);
#else
    memcpy(code, &value, sizeof value);
#endif
}

static uint32_t execute(const unsigned char *code)
{
#if defined(__x86_64__) || defined(__aarch64__)
    uint32_t (*function)(void) = NULL;
    memcpy((void *)&function, (const void *)&code, sizeof function);
    return function();
#else
    return *(const uint32_t *)code;
#endif
}

static uint32_t version; /* guarded by the stop alone */

static void run_the_code(struct actor *self)
{
    actor_ready(self);
    for (unsigned round = 0; actor_step(self); round++) {
        CHECK(execute(self->arg) == version);
        if (round % 2 == 0) {
            lull_safepoint(self->mutator);
        } else {
            lull_native_enter(self->mutator);
            lull_native_leave(self->mutator);
        }
    }
}

static void patch_repeatedly(bool is_refused)
{
    unsigned char *code = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE | PROT_EXEC,
                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    emit(code, version);
    __builtin___clear_cache((char *)code, (char *)code + CODE_BYTES);
    lull_world *world = world_create(NULL);
    struct actor *runner = actor_start(world, run_the_code, code);
    struct actor *sleeper = actor_start(world, run_native, NULL);
    for (struct test_budget budget = test_budget(100 * TEST_MS); test_budget_left(&budget);) {
        world_stop(world);
        version = (version + 1) % 65536;
        emit(code, version);
        unsigned barriers = test_calls[TEST_CALL_MEMBARRIER];
        lull_world_resume_patched(world, code, 16);
        CHECK(test_calls[TEST_CALL_MEMBARRIER] == barriers + 1);
        CHECK(((atomic_load(&sleeper->mutator->word) & LULL_STALE_CODE) != 0) == is_refused);
        actor_await_step(runner);
    }
    actor_wake(sleeper);
    test_await(&sleeper->steps, 1);
    CHECK(atomic_load(&sleeper->mutator->word) == 0);
    actor_end(runner);
    actor_end(sleeper);
    world_destroy(world);
    CHECK(munmap(code, CODE_BYTES) == 0);
}

static void every_thread_sees_patched_code(void **state)
{
    (void)state;
    patch_repeatedly(false);
}

static void without_membarrier_each_thread_refetches(void **state)
{
    (void)state;
    atomic_store(&test_refuse_membarrier, true);
    patch_repeatedly(true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handshake_stops_one_thread_alone),
        cmocka_unit_test(a_handshake_handles_the_caller_a_timeout_and_a_detached_thread),
        cmocka_unit_test(every_thread_sees_patched_code),
        cmocka_unit_test(without_membarrier_each_thread_refetches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
