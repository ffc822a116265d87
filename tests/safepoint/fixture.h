/* A world with attached threads, which the safepoint tests stop. */
#ifndef LULL_TESTS_SAFEPOINT_FIXTURE_H
#define LULL_TESTS_SAFEPOINT_FIXTURE_H

#include "support/support.h"

#include <lull/lull.h>

#include <errno.h>
#include <signal.h>

#define FIXTURE_SIGNAL (SIGRTMIN + 2)

/* An attached thread that runs a function of the test's. Its mutator's `data` points here. */
struct actor {
    lull_world *world;
    lull_mutator *mutator;
    void (*run)(struct actor *self);
    void *arg;
    pthread_t thread;
    int id;
    int doorbell; /* an eventfd */
    atomic_uint is_ready;
    atomic_uint steps;
    atomic_uint command; /* for the test's own use */
    atomic_bool must_end;
};

/* `options` may be NULL, and its size need not be set. */
lull_world *world_create(lull_world_options *options);
void world_destroy(lull_world *world);
void world_stop(lull_world *world);

/* Returns once the thread has attached and run() has called actor_ready(). */
struct actor *actor_start(lull_world *world, void (*run)(struct actor *self), void *arg);

/* The two halves of actor_start(), for a thread that cannot attach yet. */
struct actor *actor_launch(lull_world *world, void (*run)(struct actor *self), void *arg);
void actor_await(struct actor *actor);

/* Sets `must_end`, wakes the thread and joins it. The thread exits without detaching. */
void actor_end(struct actor *actor);
void actor_wake(struct actor *actor);

/* Returns once the actor has called actor_step() again. */
void actor_await_step(struct actor *actor);

/* Checks that the actor takes no step for 2 ms. */
void actor_check_stopped(struct actor *actor);

/* The actor's own thread calls this function and those below. */
void actor_ready(struct actor *self);

/* Counts a step, and returns whether to go on. */
bool actor_step(struct actor *self);

/* Blocks until actor_wake(), and checks that no signal interrupted the wait. */
void actor_block(struct actor *self);

/* Waits, without polling, until the safepoint word is set. */
void actor_await_request(struct actor *self);

void run_polling(struct actor *self);
void run_without_polling(struct actor *self);

/* Blocks in a native region, and takes one step outside it after each actor_wake(). */
void run_native(struct actor *self);

/* capture_view() is a visitor that copies the view of `mutator`, and counts how often it saw it. */
struct capture {
    lull_mutator *mutator;
    unsigned count;
    lull_mutator_view view;
};
void capture_view(const lull_mutator_view *view, void *capture);

/* Returns one mutator's view in a stopped world. Its register pointers are no longer valid. */
lull_mutator_view view_of(lull_world *world, lull_mutator *mutator);

/* Whether a conservative collector would find `word`. */
bool view_holds(const lull_mutator_view *view, uintptr_t word);

#endif
