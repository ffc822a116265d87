/* A world with attached threads, which the safepoint tests stop. */
#ifndef LULL_TESTS_SAFEPOINT_FIXTURE_H
#define LULL_TESTS_SAFEPOINT_FIXTURE_H

#include "support/support.h"

#include <lull/lull.h>

#include <errno.h>
#include <signal.h>

#define FIXTURE_SIGNAL (SIGRTMIN + 2)

/* A thread whose mutator has it as its data. */
struct actor {
    lull_world *world;
    lull_mutator *mutator;
    void (*play)(struct actor *self);
    void *arg;
    pthread_t thread;
    int id;
    int bell; /* an eventfd */
    atomic_uint is_ready;
    atomic_uint steps;
    atomic_uint cue; /* for the test's own use */
    atomic_bool must_end;
};

/* `options` may be NULL, and its size need not be set. */
lull_world *world_create(lull_world_options *options);
void world_destroy(lull_world *world);
void world_stop(lull_world *world);

/* Returns once the thread has attached and play() has called actor_ready(). */
struct actor *actor_start(lull_world *world, void (*play)(struct actor *self), void *arg);

/* The two halves of that, for a thread that cannot attach yet. */
struct actor *actor_launch(lull_world *world, void (*play)(struct actor *self), void *arg);
void actor_await(struct actor *actor);

/* Sets `must_end`, rings the bell and joins the thread, which exits attached. */
void actor_end(struct actor *actor);
void actor_ring(struct actor *actor);

/* Returns once it has taken another step. */
void actor_await_step(struct actor *actor);

/* Checks that it takes no step for a moment. */
void actor_check_still(struct actor *actor);

/* For play(). */
void actor_ready(struct actor *self);

/* Counts a step, and returns whether to go on. */
bool actor_step(struct actor *self);

/* Blocks until the bell rings, and checks that no signal came. */
void actor_block(struct actor *self);

/* Waits, without polling, until the safepoint word is set. */
void actor_await_ask(struct actor *self);

void play_polling(struct actor *self);
void play_deaf(struct actor *self);

/* Blocks in a native region, and takes a step outside it at each ring. */
void play_native(struct actor *self);

/* A visitor that copies the view of the mutator that `sight` already names, and counts it. */
struct sight {
    lull_mutator *mutator;
    unsigned count;
    lull_mutator_view view;
};
void catch_sight(const lull_mutator_view *view, void *sight);

/* The view of one mutator in a stopped world, whose register pointers are no longer valid. */
lull_mutator_view view_of(lull_world *world, lull_mutator *mutator);

/* Whether a conservative collector would find `word`. */
bool view_holds(const lull_mutator_view *view, uintptr_t word);

#endif
