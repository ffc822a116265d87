/* The world's signal handler, with previous handlers, full signal queues and small stacks. */
#include "fixture.h"
#include "sys/frame.h"

#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

static atomic_uint handled;
static atomic_int handled_value;

static void handle(int number)
{
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, NULL, &mask);
    CHECK(sigismember(&mask, number) && sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGINT));
    atomic_fetch_add(&handled, 1);
}

static void handle_with_info(int number, siginfo_t *info, void *context)
{
    CHECK(context != NULL);
    atomic_store(&handled_value, info->si_value.sival_int);
    handle(number);
}

static void check_forwarding(int number, struct sigaction action)
{
    struct sigaction before;
    sigaddset(&action.sa_mask, SIGUSR1);
    CHECK(sigaction(number, &action, &before) == 0);
    atomic_store(&handled, 0);
    lull_world *world = world_create(&(lull_world_options){.signal = number});
    struct actor *actor = actor_start(world, run_without_polling, NULL);
    world_stop(world);
    lull_world_resume(world);
    actor_await_step(actor);
    CHECK(atomic_load(&handled) == 0);
    CHECK(pthread_sigqueue(actor->thread, number, (union sigval){.sival_int = 42}) == 0);
    test_await(&handled, 1);
    CHECK(pthread_sigqueue(pthread_self(), number, (union sigval){.sival_int = 42}) == 0);
    test_await(&handled, 2);
    actor_end(actor);
    world_destroy(world);

    struct sigaction after;
    CHECK(sigaction(number, &before, &after) == 0);
    CHECK(after.sa_handler == action.sa_handler);
}

static void other_signals_go_to_the_previous_handler_which_is_restored(void **state)
{
    (void)state;
    check_forwarding(SIGUSR2, (struct sigaction){.sa_handler = handle});
    check_forwarding(SIGRTMIN + 3,
                     (struct sigaction){.sa_sigaction = handle_with_info, .sa_flags = SA_SIGINFO});
    assert_int_equal(atomic_load(&handled_value), 42);
}

static struct sigaction previous;
static atomic_uint chained;

static void chain(int number, siginfo_t *info, void *context)
{
    atomic_fetch_add(&chained, 1);
    previous.sa_sigaction(number, info, context);
}

static void count(int number)
{
    (void)number;
    atomic_fetch_add(&handled, 1);
}

static void chain_between_worlds(void *unused)
{
    (void)unused;
    atomic_store(&handled, 0);
    CHECK(signal(SIGUSR2, count) != SIG_ERR);
    lull_world *world = world_create(&(lull_world_options){.signal = SIGUSR2});
    struct sigaction newer = {.sa_sigaction = chain, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGUSR2, &newer, &previous) == 0);
    for (unsigned round = 1; round <= 6; round++) {
        CHECK(raise(SIGUSR2) == 0);
        test_await(&handled, round);
        CHECK(atomic_load(&chained) == round && atomic_load(&handled) == round);
        if (round % 2 == 1) {
            world_destroy(world);
        } else {
            world = world_create(&(lull_world_options){.signal = SIGUSR2});
        }
    }
}

static void a_later_handler_that_passes_signals_back_makes_no_loop(void **state)
{
    test_in_child(chain_between_worlds, state);
}

static void raise_in_a_world(void *number)
{
    world_create(&(lull_world_options){.signal = *(int *)number});
    CHECK(raise(*(int *)number) == 0);
    test_sleep(TEST_MS);
}

static void raise_while_ignored(void *number)
{
    CHECK(signal(*(int *)number, SIG_IGN) != SIG_ERR);
    raise_in_a_world(number);
}

static void with_no_previous_handler_other_signals_have_their_default_effect(void **state)
{
    (void)state;
    test_in_child(raise_in_a_world, &(int){SIGURG});
    test_in_child(raise_while_ignored, &(int){SIGUSR2});
    int status = 0;
    assert_true(waitpid(test_fork(raise_in_a_world, &(int){SIGUSR2}), &status, 0) > 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGUSR2);
}

static void block_sigusr2(struct actor *self)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    run_without_polling(self);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

/* Checks whether an interrupted thread runs the signal's handler before the resume. */
static void check_delivery(uint64_t flags, int number, bool is_immediate)
{
    struct sigaction before;
    CHECK(sigaction(number, &(struct sigaction){.sa_handler = count}, &before) == 0);
    atomic_store(&handled, 0);
    lull_world *world =
        world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL, .flags = flags});
    struct actor *actor = actor_start(world, block_sigusr2, NULL);
    world_stop(world);
    CHECK(pthread_kill(actor->thread, number) == 0);
    test_await(&handled, is_immediate);
    actor_check_stopped(actor);
    CHECK(atomic_load(&handled) == is_immediate);
    lull_world_resume(world);
    actor_end(actor);
    test_await(&handled, 1);
    world_destroy(world);
    CHECK(sigaction(number, &before, NULL) == 0);
}

static void an_interrupted_thread_takes_only_the_suspend_signals_of_other_runtimes(void **state)
{
    (void)state;
    check_delivery(0, SIGALRM, false);
    check_delivery(0, SIGUSR2, false);
    check_delivery(LULL_WORLD_BLOCK_SIGNALS, SIGPWR, false);
    /* ThreadSanitizer does not run one handler inside another. */
    const int numbers[] = {SIGPWR, SIGXCPU, SIGUSR1, SIGRTMIN + 6};
    for (size_t i = 0; i < TEST_COUNT(numbers) && !TEST_UNDER_TSAN; i++) {
        check_delivery(0, numbers[i], true);
    }
}

static void block_the_signal(struct actor *self)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, FIXTURE_SIGNAL);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    actor_ready(self);
    actor_block(self);
    lull_native_enter(self->mutator);
    lull_native_leave(self->mutator);
    lull_mutator_detach(self->mutator);
    actor_step(self);
    actor_block(self);
    /* The signal outlives its world, and would end the process if the handler had gone. */
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

static void one_signal_is_in_flight_for_a_thread(void **state)
{
    (void)state;
    lull_world *world =
        world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL, .grace_ns = 1});
    struct actor *actor = actor_start(world, block_the_signal, NULL);
    for (int round = 0; round < 10 || lull_world_counter_read(world, LULL_WORLD_SIGNALS) == 0;
         round++) {
        assert_int_equal(lull_world_stop(world, lull_now() + TEST_MS), -ETIMEDOUT);
    }
    assert_int_equal(lull_world_counter_read(world, LULL_WORLD_SIGNALS), 1);
    actor_wake(actor);
    test_await(&actor->steps, 1);
    world_destroy(world);
    actor_end(actor);
}

static void restore_the_limit(void *limit, unsigned index)
{
    (void)index;
    test_sleep(10 * TEST_MS);
    CHECK(setrlimit(RLIMIT_SIGPENDING, limit) == 0);
}

static void a_full_signal_queue_only_delays_a_stop(void **state)
{
    (void)state;
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_SIGPENDING, &limit), 0);
    /*
     * The kernel refuses to queue the first signal. The second arrives without a sender, and its
     * default action would end the process.
     */
    const int numbers[] = {FIXTURE_SIGNAL, SIGUSR2};
    for (size_t i = 0; i < TEST_COUNT(numbers); i++) {
        lull_world *world = world_create(&(lull_world_options){.signal = numbers[i]});
        struct actor *actor = actor_start(world, run_without_polling, NULL);
        assert_int_equal(setrlimit(RLIMIT_SIGPENDING, &(struct rlimit){0, limit.rlim_max}), 0);
        struct test_team *team = test_team_start(1, restore_the_limit, &limit);
        world_stop(world);
        actor_check_stopped(actor);
        lull_world_resume(world);
        test_team_join(team);
        actor_end(actor);
        world_destroy(world);
    }
}

enum {
    ALTERNATE_BYTES = 64 * 1024,
    /* What the manual promises that the handler needs, beyond the kernel's own frame. */
    HANDLER_BYTES = 2048,
    FILL_BYTE = 0xa5
};

static void use_an_alternate_stack(struct actor *self)
{
    stack_t before;
    CHECK(sigaltstack(&(stack_t){.ss_sp = self->arg, .ss_size = ALTERNATE_BYTES}, &before) == 0);
    run_without_polling(self);
    CHECK(sigaltstack(&before, NULL) == 0);
}

static void on_an_alternate_stack_the_handler_is_small_and_shows_the_real_one(void **state)
{
    (void)state;
    unsigned char *alternate = memset(test_allocate(ALTERNATE_BYTES), FILL_BYTE, ALTERNATE_BYTES);
    lull_world *world = world_create(&(lull_world_options){.signal = FIXTURE_SIGNAL});
    struct actor *actor = actor_start(world, use_an_alternate_stack, alternate);
    /*
     * A second thread that cannot be stopped keeps the first in its handler for long enough to act
     * as the helper.
     */
    struct actor *late = actor_start(world, block_the_signal, NULL);
    assert_int_equal(lull_world_stop(world, lull_now() + 20 * TEST_MS), -ETIMEDOUT);
    actor_wake(late);
    test_await(&late->steps, 1);
    world_stop(world);
    lull_mutator_view view = view_of(world, actor->mutator);
    lull_world_resume(world);
    actor_end(actor);
    actor_end(late);
    world_destroy(world);

    assert_true(view.stack_low <= view.stack_pointer && view.stack_pointer < view.stack_high);
    assert_false((uintptr_t)view.stack_pointer - (uintptr_t)alternate < ALTERNATE_BYTES);
#if !defined(TEST_SANITIZED) && LULL_CONTEXT_HAS_STACK_POINTER
    size_t unused = 0;
    while (alternate[unused] == FILL_BYTE) {
        unused++;
    }
    /* The context is at the bottom of the kernel's frame. */
    assert_in_range((uintptr_t)view.context - (uintptr_t)(alternate + unused), 1, HANDLER_BYTES);
#endif
    free(alternate);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_no_previous_handler_other_signals_have_their_default_effect),
        cmocka_unit_test(a_later_handler_that_passes_signals_back_makes_no_loop),
        cmocka_unit_test(other_signals_go_to_the_previous_handler_which_is_restored),
        cmocka_unit_test(an_interrupted_thread_takes_only_the_suspend_signals_of_other_runtimes),
        cmocka_unit_test(one_signal_is_in_flight_for_a_thread),
        cmocka_unit_test(a_full_signal_queue_only_delays_a_stop),
        cmocka_unit_test(on_an_alternate_stack_the_handler_is_small_and_shows_the_real_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
