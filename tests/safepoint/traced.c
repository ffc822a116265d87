/*
 * Makes a stop, a handshake and a stop that times out, for test_trace.py. It prints the id of the
 * thread that is the last to stop in each.
 */
#include "fixture.h"

#include <stdio.h>

/* Lets the other thread stop first, polls for two requests, and then no longer polls. */
static void stop_last(struct actor *self)
{
    struct actor *other = self->arg;
    actor_ready(self);
    for (int request = 0; request < 2; request++) {
        actor_await_request(self);
        if (request == 0) {
            test_await(&other->steps, 1);
            test_sleep(2 * TEST_MS);
        }
        lull_safepoint(self->mutator);
        actor_step(self);
    }
    actor_block(self);
}

static void go_native_when_armed(struct actor *self)
{
    actor_ready(self);
    actor_await_request(self);
    lull_native_enter(self->mutator);
    actor_step(self);
    actor_block(self);
}

int main(void)
{
    lull_world *world = world_create(NULL);
    struct actor *first = actor_start(world, go_native_when_armed, NULL);
    struct actor *last = actor_start(world, stop_last, first);
    printf("%d\n", last->id);
    world_stop(world);
    test_sleep(3 * TEST_MS);
    lull_world_resume(world);
    test_await(&last->steps, 1);
    CHECK(lull_mutator_handshake(last->mutator, capture_view, &(struct capture){0}, LULL_FOREVER) ==
          0);
    test_await(&last->steps, 2);
    CHECK(lull_world_stop(world, lull_now() + TEST_MS) == -ETIMEDOUT);
    actor_end(first);
    actor_end(last);
    world_destroy(world);
    return 0;
}
