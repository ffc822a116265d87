/* The attached threads that the safepoint tests stop. See fixture.h. */
#include "fixture.h"

#include "sys/thread.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

lull_world *world_create(lull_world_options *options)
{
    lull_world *world = NULL;
    if (options != NULL) {
        options->size = sizeof *options;
    }
    CHECK(lull_world_create(options, &world) == 0);
    return world;
}

void world_destroy(lull_world *world)
{
    CHECK(lull_world_destroy(world) == 0);
}

void world_stop(lull_world *world)
{
    CHECK(lull_world_stop(world, LULL_FOREVER) == 0);
}

static void *run_actor(void *arg)
{
    struct actor *self = arg;
    self->id = lull_thread_id();
    lull_mutator_options options = {.size = sizeof options, .data = self};
    CHECK(lull_mutator_attach(self->world, &options, &self->mutator) == 0);
    self->run(self);
    return NULL;
}

struct actor *actor_launch(lull_world *world, void (*run)(struct actor *self), void *arg)
{
    struct actor *actor = test_allocate(sizeof *actor);
    actor->world = world;
    actor->run = run;
    actor->arg = arg;
    actor->doorbell = eventfd(0, EFD_CLOEXEC);
    CHECK(actor->doorbell >= 0);
    actor->thread = test_thread_start(run_actor, actor);
    return actor;
}

void actor_await(struct actor *actor)
{
    test_await(&actor->is_ready, 1);
}

struct actor *actor_start(lull_world *world, void (*run)(struct actor *self), void *arg)
{
    struct actor *actor = actor_launch(world, run, arg);
    actor_await(actor);
    return actor;
}

void actor_wake(struct actor *actor)
{
    CHECK(eventfd_write(actor->doorbell, 1) == 0);
}

void actor_end(struct actor *actor)
{
    atomic_store(&actor->must_end, true);
    actor_wake(actor);
    test_thread_join(actor->thread);
    CHECK(close(actor->doorbell) == 0);
    free(actor);
}

void actor_await_step(struct actor *actor)
{
    test_await(&actor->steps, atomic_load(&actor->steps) + 1);
}

void actor_check_stopped(struct actor *actor)
{
    unsigned steps = atomic_load(&actor->steps);
    test_sleep(2 * TEST_MS);
    CHECK(atomic_load(&actor->steps) == steps);
}

void actor_ready(struct actor *self)
{
    atomic_store(&self->is_ready, 1);
}

bool actor_step(struct actor *self)
{
    atomic_fetch_add(&self->steps, 1);
    return !atomic_load(&self->must_end);
}

void actor_block(struct actor *self)
{
    /* Whatever the handler's flags, poll() fails after any signal. */
    CHECK(poll(&(struct pollfd){.fd = self->doorbell, .events = POLLIN}, 1, -1) == 1);
    eventfd_t count = 0;
    CHECK(eventfd_read(self->doorbell, &count) == 0);
}

void actor_await_request(struct actor *self)
{
    while (__atomic_load_n((const uint32_t *)self->mutator, __ATOMIC_RELAXED) == 0) {
        test_sleep(50 * TEST_US);
    }
}

void run_polling(struct actor *self)
{
    actor_ready(self);
    while (actor_step(self)) {
        lull_safepoint(self->mutator);
    }
}

void run_without_polling(struct actor *self)
{
    actor_ready(self);
    while (actor_step(self)) {
    }
}

void run_native(struct actor *self)
{
    do {
        lull_native_enter(self->mutator);
        actor_ready(self);
        actor_block(self);
        lull_native_leave(self->mutator);
    } while (actor_step(self));
}

void capture_view(const lull_mutator_view *view, void *capture)
{
    struct capture *own = capture;
    if (view->mutator == own->mutator) {
        own->view = *view;
        own->count++;
    }
}

lull_mutator_view view_of(lull_world *world, lull_mutator *mutator)
{
    struct capture capture = {.mutator = mutator};
    CHECK(lull_world_visit(world, capture_view, &capture) > 0 && capture.count == 1);
    return capture.view;
}

__attribute__((no_sanitize("address", "thread"))) static bool
range_holds(const uintptr_t *words, size_t count, uintptr_t word)
{
    for (size_t i = 0; i < count; i++) {
        if (words[i] == word) {
            return true;
        }
    }
    return false;
}

bool view_holds(const lull_mutator_view *view, uintptr_t word)
{
    size_t stack_bytes = (uintptr_t)view->stack_high - (uintptr_t)view->stack_low;
    return range_holds(view->registers, view->register_count, word) ||
           range_holds(view->vector_words, view->vector_word_count, word) ||
           range_holds(view->stack_low, stack_bytes / sizeof word, word);
}
