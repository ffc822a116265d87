/* What the pool's tests share. */
#ifndef LULL_TESTS_POOL_FIXTURE_H
#define LULL_TESTS_POOL_FIXTURE_H

#include "support/support.h"

#include <lull/lull.h>

#include <errno.h>

/* Far enough for any test, and yet not LULL_FOREVER, under which a waiter runs the task itself. */
#define DISTANT (LULL_FOREVER - 1)

/* Each takes designated initialisers of the options, and checks that the call succeeds. */
#define CREATE_POOL(...)                                                                           \
    create_pool((lull_pool_options){.size = sizeof(lull_pool_options), __VA_ARGS__})
#define TASK(...) (&(lull_task_options){.size = sizeof(lull_task_options), __VA_ARGS__})
#define SUBMIT(pool, ...) CHECK(lull_pool_submit(pool, TASK(__VA_ARGS__), NULL) == 0)
#define SUBMIT_HELD(pool, ...) submit_held(pool, TASK(__VA_ARGS__))

lull_pool *create_pool(lull_pool_options options);
lull_task *submit_held(lull_pool *pool, const lull_task_options *options);

/* Adds one to an atomic_uint. */
void run_count(lull_task *task, void *count);

/* Tasks that sleep, with no checkpoint, until it opens. */
struct latch {
    atomic_uint arrived;
    atomic_uint open;
};
void run_latch(lull_task *task, void *latch);

/* Returns once `count` more tasks are asleep at the latch. */
void occupy(lull_pool *pool, struct latch *latch, unsigned count);

/* A task that computes and passes checkpoints until it is cancelled or `done` is set. */
struct toil {
    atomic_uint rounds;
    atomic_uint done;
};
void run_toil(lull_task *task, void *toil);

/* Returns once it has gone round again. */
void await_rounds(struct toil *toil);

void await_counter(lull_pool *pool, lull_pool_counter counter, uint64_t least);
void await_counter_falls(lull_pool *pool, lull_pool_counter counter, uint64_t most);
void await_throttled(lull_pool *pool, bool throttled);

uint64_t thread_cpu_ns(void);

/* Uses that much of the thread's CPU time. */
void compute(uint64_t ns);

/* Confines the calling thread to one of its CPUs, and returns that. */
int pin_to_one_cpu(void);

#endif
