/* Helpers that the pool's tests share. */
#ifndef LULL_TESTS_POOL_FIXTURE_H
#define LULL_TESTS_POOL_FIXTURE_H

#include "support/support.h"

#include <lull/lull.h>

#include <errno.h>

/*
 * A deadline that no test reaches. Unlike LULL_FOREVER, it does not let a waiter run the task
 * itself.
 */
#define DISTANT (LULL_FOREVER - 1)

/*
 * These macros take designated initialisers of the options. Those that call lull check that the
 * call succeeds.
 */
#define CREATE_POOL(...)                                                                           \
    create_pool((lull_pool_options){.size = sizeof(lull_pool_options), __VA_ARGS__})
#define TASK(...) (&(lull_task_options){.size = sizeof(lull_task_options), __VA_ARGS__})
#define SUBMIT(pool, ...) CHECK(lull_pool_submit(pool, TASK(__VA_ARGS__), NULL) == 0)
#define SUBMIT_WITH_HANDLE(pool, ...) submit_with_handle(pool, TASK(__VA_ARGS__))

lull_pool *create_pool(lull_pool_options options);
lull_task *submit_with_handle(lull_pool *pool, const lull_task_options *options);

/* A task that increments an atomic_uint. */
void run_count(lull_task *task, void *count);

/* A task of run_latch() sleeps, with no checkpoint, until the latch is opened. */
struct latch {
    atomic_uint arrived;
    atomic_uint open;
};
void run_latch(lull_task *task, void *latch);

/* Submits `count` latch tasks, and returns once they all sleep. */
void occupy(lull_pool *pool, struct latch *latch, unsigned count);

/* Waits, with ever longer timeouts, until a queued task has started and arrived at the latch. */
void start_and_give_up(lull_task *task, struct latch *latch);

/* Starts a cooldown that does not end while the pool has work, so that no timed wait is urgent. */
void hold_cooldown(lull_pool *pool);

/* Waits for the task with very short deadlines, counts the timeouts, and releases the task. */
void poll_until_ended(lull_task *task, atomic_uint *timeouts);

/* Checks for 100 ms that `pollers` threads together time out at most once in each interval. */
void check_timeout_rate(const atomic_uint *timeouts, unsigned pollers, uint64_t interval_ns);

/* A task that computes and passes checkpoints until it is cancelled or `done` is set. */
struct busy_task {
    atomic_uint rounds;
    atomic_uint done;
};
void run_busy(lull_task *task, void *busy);

/* Returns once the task has completed further rounds of its loop. */
void await_rounds(struct busy_task *busy);

void await_counter(lull_pool *pool, lull_pool_counter counter, uint64_t minimum);
void await_counter_falls(lull_pool *pool, lull_pool_counter counter, uint64_t maximum);
void await_throttled(lull_pool *pool, bool throttled);

uint64_t thread_cpu_ns(void);

/* Uses `ns` of the calling thread's CPU time. */
void compute(uint64_t ns);

/* Confines the calling thread to the CPU that it is running on, and returns that CPU. */
int pin_to_one_cpu(void);

#endif
