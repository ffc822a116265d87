/* Workers that are mutators of a world, which is stopped while the budget throttles them. */
#include "fake_budget.h"

#include <sched.h>
#include <signal.h>

enum {
    WORKERS = 3
};

/* Stands for a heap pointer that is only ever in a register or on the stack. */
#define MARK ((uintptr_t)0x5eed5eed)

static struct {
    lull_world *world;
    lull_pool *pool;
    atomic_uint paused;
    atomic_uint rounds;
    atomic_uint started;
    atomic_bool is_stopped;
} vm;

static _Thread_local lull_mutator *self;

/*
 * A stop may interrupt the holder of the pool's lock, and must then also interrupt the threads that
 * wait for the lock. gcc 12's TSan defers a signal until pthread_mutex_lock returns, but delivers
 * it between two trylock calls.
 */
TEST_WRAP(int, pthread_mutex_lock, (pthread_mutex_t * mutex))
{
    if (!TEST_UNDER_TSAN) {
        return TEST_REAL(pthread_mutex_lock)(mutex);
    }
    while (pthread_mutex_trylock(mutex) != 0) {
        sched_yield();
    }
    return 0;
}

static void attach(unsigned worker, void *arg)
{
    (void)worker;
    (void)arg;
    CHECK(lull_mutator_attach(vm.world, NULL, &self) == 0);
}

static void detach(unsigned worker, void *arg)
{
    (void)worker;
    (void)arg;
    lull_mutator_detach(self);
}

static void enter_native(unsigned worker, void *arg)
{
    (void)worker;
    (void)arg;
    lull_native_enter(self);
    atomic_fetch_add(&vm.paused, 1);
}

static void leave_native(unsigned worker, void *arg)
{
    (void)worker;
    (void)arg;
    atomic_fetch_sub(&vm.paused, 1);
    lull_native_leave(self);
}

static void mutate(lull_task *task, void *arg)
{
    (void)arg;
    uintptr_t pointer = MARK + (uintptr_t)self;
    atomic_fetch_add(&vm.started, 1);
    do {
        __asm__ volatile("" : "+r"(pointer));
        CHECK(!atomic_load(&vm.is_stopped));
        atomic_fetch_add(&vm.rounds, 1);
        lull_safepoint(self);
    } while (lull_task_checkpoint(task) == 0);
}

static void start_vm(int signal)
{
    lull_world_options options = {.size = sizeof options, .signal = signal};
    assert_int_equal(lull_world_create(&options, &vm.world), 0);
    atomic_store(&vm.started, 0);
    budget_allow(WORKERS);
    vm.pool = CREATE_POOL(.max_workers = WORKERS, .signals = &signal, .signal_count = signal != 0,
                          .on_start = attach, .on_stop = detach, .on_pause = enter_native,
                          .on_resume = leave_native);
    for (unsigned count = 0; count < WORKERS; count++) {
        SUBMIT(vm.pool, .run = mutate);
    }
    test_await(&vm.started, WORKERS);
}

static void end_vm(void)
{
    assert_int_equal(lull_pool_destroy(vm.pool), 0);
    assert_int_equal(lull_world_destroy(vm.world), 0);
}

/* Like a conservative collector, this reads the whole of another thread's stack. */
__attribute__((no_sanitize("address", "thread"))) static void
find_pointer(const lull_mutator_view *view, void *found)
{
    CHECK(view->state == LULL_MUTATOR_NATIVE);
    bool holds = false;
    for (const volatile uintptr_t *word = view->stack_low;
         (const volatile void *)word < view->stack_high; word++) {
        holds |= *word - (uintptr_t)view->mutator == MARK;
    }
    *(unsigned *)found += holds;
}

static void paused_workers_neither_delay_a_stop_nor_run_during_it(void **state)
{
    (void)state;
    start_vm(0);
    budget_allow_and_wait(0);
    test_await(&vm.paused, WORKERS);
    assert_int_equal(lull_world_stop(vm.world, LULL_FOREVER), 0);
    atomic_store(&vm.is_stopped, true);
    /*
     * The hook's registers are not the task's, so the task's must have been spilled to the stack.
     */
    unsigned found = 0;
    assert_int_equal(lull_world_visit(vm.world, find_pointer, &found), WORKERS);
    assert_int_equal(found, WORKERS);

    /* The pause ends during the stop, and the pool stays usable. */
    unsigned rounds = atomic_load(&vm.rounds);
    budget_allow_and_wait(WORKERS);
    while (atomic_load(&vm.paused) != 0) {
        test_sleep(TEST_MS);
    }
    budget_await_samples(2);
    assert_int_equal(lull_pool_counter_read(vm.pool, LULL_POOL_RUNNING), WORKERS);
    assert_int_equal(vm.rounds, rounds);
    atomic_store(&vm.is_stopped, false);
    lull_world_resume(vm.world);
    test_await(&vm.rounds, rounds + 1);
    end_vm();
}

static void stop_again_and_again(int signal)
{
    start_vm(signal);
    uint64_t random = test_seed((uint64_t)signal);
    struct test_budget budget = test_budget(TEST_SECOND / 2);
    while (test_budget_left(&budget) || lull_pool_counter_read(vm.pool, LULL_POOL_PAUSES) < 5) {
        budget_allow((unsigned)test_below(&random, WORKERS + 1));
        assert_int_equal(lull_world_stop(vm.world, LULL_FOREVER), 0);
        unsigned rounds = atomic_load(&vm.rounds);
        test_random_pause(&random);
        assert_int_equal(vm.rounds, rounds);
        lull_world_resume(vm.world);
        test_sleep(test_below(&random, 200 * TEST_US));
    }
    end_vm();
}

static void stops_race_with_every_step_of_a_pause(void **state)
{
    (void)state;
    stop_again_and_again(0);
    stop_again_and_again(SIGUSR2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paused_workers_neither_delay_a_stop_nor_run_during_it),
        cmocka_unit_test(stops_race_with_every_step_of_a_pause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
