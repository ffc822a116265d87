/* Native regions: when they count as stopped, when leaving waits, and what they cost. */
#include "fixture.h"
#include "safepoint/state.h"
#include "support/kernel.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static lull_world *world_without_grace(void)
{
    return world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL, .grace_ns = 1});
}

static void stop_a_native_thread(void *unused)
{
    (void)unused;
    lull_world *world = world_without_grace();
    struct actor *actor = actor_start(world, run_native, NULL);
    CHECK(lull_world_stop(world, 0) == 0);
    CHECK(view_of(world, actor->mutator).state == LULL_MUTATOR_NATIVE);
    actor_wake(actor);
    test_sleep(5 * TEST_MS);
    CHECK(atomic_load(&actor->steps) == 0);
    CHECK(view_of(world, actor->mutator).state == LULL_MUTATOR_NATIVE);
    lull_world_resume_patched(world, NULL, 0);
    test_await(&actor->steps, 1);
    CHECK(lull_world_counter_read(world, LULL_WORLD_SIGNALS) == 0);
    actor_end(actor);
    world_destroy(world);
}

static void a_native_thread_counts_as_stopped_and_waits_on_leaving(void **state)
{
    stop_a_native_thread(state);
}

static void nest(struct actor *self)
{
    lull_native_leave(self->mutator);
    lull_native_enter(self->mutator);
    lull_native_enter(self->mutator);
    actor_ready(self);
    actor_block(self);
    lull_native_leave(self->mutator);
    lull_safepoint(self->mutator);
    actor_step(self);
    errno = EDOM;
    lull_native_leave(self->mutator);
    CHECK(errno == EDOM);
    actor_step(self);
}

static void only_leaving_the_outermost_region_waits(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, nest, NULL);
    world_stop(world);
    actor_wake(actor);
    test_await(&actor->steps, 1);
    test_sleep(5 * TEST_MS);
    assert_int_equal(atomic_load(&actor->steps), 1);
    lull_world_resume(world);
    test_await(&actor->steps, 2);
    actor_end(actor);
    world_destroy(world);
}

static void *step_and_block(void *actor)
{
    actor_step(actor);
    actor_block(actor);
    return actor;
}

static void go_native_when_armed(struct actor *self)
{
    actor_ready(self);
    actor_await_request(self);
    test_sleep(2 * TEST_MS);
    CHECK(lull_native_call(self->mutator, step_and_block, self) == self);
}

static void entering_completes_a_stop_and_does_not_wait(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, go_native_when_armed, NULL);
    world_stop(world);
    test_await(&actor->steps, 1);
    lull_world_resume(world);
    actor_end(actor);
    world_destroy(world);
}

static void exit_natively(struct actor *self)
{
    lull_native_enter(self->mutator);
    actor_ready(self);
    actor_block(self);
    actor_step(self);
}

/* The thread must not exit during the stop, because a visitor may be reading its stack. */
static void a_native_thread_outlives_the_stop(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    struct actor *actor = actor_start(world, exit_natively, NULL);
    world_stop(world);
    actor_wake(actor);
    test_await(&actor->steps, 1);
    test_sleep(5 * TEST_MS);
    assert_int_equal(pthread_tryjoin_np(actor->thread, NULL), EBUSY);
    assert_int_equal(view_of(world, actor->mutator).thread, actor->id);
    lull_world_resume(world);
    actor_end(actor);
    world_destroy(world);
}

static struct actor *racer;

static void go_native_on_command(struct actor *self)
{
    actor_ready(self);
    while (atomic_load(&self->command) == 0) {
    }
    atomic_store(&self->command, 2);
    lull_native_call(self->mutator, step_and_block, self);
}

/* Runs on the requester after it has set SENDING and before it sends the signal. */
static void let_the_racer_enter(enum test_call call)
{
    if (call == TEST_CALL_OTHER && (atomic_load(&racer->mutator->word) & LULL_SENDING) != 0) {
        test_before_call = NULL;
        atomic_store(&racer->command, 1);
        test_await(&racer->command, 2);
        test_sleep(5 * TEST_MS);
    }
}

static void a_signal_on_its_way_does_not_land_in_native_code(void **state)
{
    (void)state;
    lull_world *world = world_without_grace();
    racer = actor_start(world, go_native_on_command, NULL);
    test_before_call = let_the_racer_enter;
    world_stop(world);
    assert_int_equal(lull_world_counter_read(world, LULL_WORLD_SIGNALS), 1);
    test_await(&racer->steps, 1);
    lull_world_resume(world);
    actor_end(racer);
    world_destroy(world);
}

static void entering_and_leaving_make_no_system_call(void **state)
{
    (void)state;
    lull_world *world = world_create(NULL);
    lull_mutator *self = NULL;
    assert_int_equal(lull_mutator_attach(world, NULL, &self), 0);
    unsigned calls = test_all_calls();
    for (int i = 0; i < 1000; i++) {
        lull_native_enter(self);
        lull_native_leave(self);
        lull_safepoint(self);
    }
    assert_int_equal(test_all_calls(), calls);
    lull_mutator_detach(self);
    world_destroy(world);
}

struct group {
    lull_world *world;
    pthread_barrier_t end;
    atomic_uint inside;
};

static void *await_the_end(void *arg)
{
    struct group *group = arg;
    atomic_fetch_add(&group->inside, 1);
    pthread_barrier_wait(&group->end);
    return NULL;
}

static void wait_in_native_region(void *arg, unsigned index)
{
    (void)index;
    struct group *group = arg;
    lull_mutator *self = NULL;
    CHECK(lull_mutator_attach(group->world, NULL, &self) == 0);
    lull_native_call(self, await_the_end, group);
}

static void a_thousand_native_threads_are_neither_woken_nor_signalled(void **state)
{
    (void)state;
    unsigned threads = TEST_UNDER_TSAN ? 100 : 1000;
    struct group group = {.world = world_without_grace()};
    pthread_barrier_init(&group.end, NULL, threads + 1);
    struct test_team *team = test_team_start(threads, wait_in_native_region, &group);
    test_await(&group.inside, threads);
    unsigned calls = test_all_calls();
    unsigned barriers = test_calls[TEST_CALL_MEMBARRIER];
    world_stop(group.world);
    assert_int_equal(lull_world_visit(group.world, capture_view, &(struct capture){0}), threads);
    lull_world_resume(group.world);
    assert_int_equal(test_calls[TEST_CALL_MEMBARRIER], barriers + 1);
    assert_int_equal(test_all_calls(), calls + 1);
    pthread_barrier_wait(&group.end);
    test_team_join(team);
    pthread_barrier_destroy(&group.end);
    world_destroy(group.world);
}

static void forbid_membarrier(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_membarrier, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    struct sock_fprog program = {TEST_COUNT(filter), filter};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) != 0 ||
        prctl(PR_SET_SECCOMP, (unsigned long)SECCOMP_MODE_FILTER, &program) != 0) {
        /* QEMU's user mode does not support seccomp filters. */
        atomic_store(&test_refuse_membarrier, true);
    }
}

static void stop_under_a_filter(void *unused)
{
    lull_world *earlier = world_create(NULL);
    struct actor *actor = actor_start(earlier, run_native, NULL);
    forbid_membarrier();
    world_stop(earlier);
    actor_wake(actor);
    actor_check_stopped(actor);
    lull_world_resume(earlier);
    test_await(&actor->steps, 1);
    actor_end(actor);
    stop_a_native_thread(unused);
}

static void membarrier_may_be_forbidden_at_any_time(void **state)
{
    test_in_child(stop_under_a_filter, state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(membarrier_may_be_forbidden_at_any_time),
        cmocka_unit_test(a_native_thread_counts_as_stopped_and_waits_on_leaving),
        cmocka_unit_test(only_leaving_the_outermost_region_waits),
        cmocka_unit_test(entering_completes_a_stop_and_does_not_wait),
        cmocka_unit_test(a_native_thread_outlives_the_stop),
        cmocka_unit_test(a_signal_on_its_way_does_not_land_in_native_code),
        cmocka_unit_test(entering_and_leaving_make_no_system_call),
        cmocka_unit_test(a_thousand_native_threads_are_neither_woken_nor_signalled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
