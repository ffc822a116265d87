/*
 * Removing a source while passes run, which src/engine/reclaim.h describes. Every callback touches
 * memory that `release` frees, so a callback that is not ordered before `release` shows as a race.
 */
#include "check.h"

#include <lull/engine.h>

#include <stdlib.h>

struct source_state {
    int polls;
    bool alive;
};

static lull_engine *engine;
static lull_source *target;
static int releases;

static bool is_alive(void *arg)
{
    const struct source_state *state = arg;
    return state->alive;
}

static int count_poll(lull_source *source, void *arg)
{
    (void)source;
    struct source_state *state = arg;
    state->polls++;
    return 0;
}

/* Two threads can be in here at once, and both remove it. */
static int remove_itself(lull_source *source, void *arg)
{
    count_poll(source, arg);
    lull_source_unlock(source);
    lull_source_remove(source);
    MACHINE_ASSERT(is_alive(arg));
    return 0;
}

static void release(void *arg)
{
    releases++;
    free(arg);
}

static bool never(void *arg)
{
    (void)arg;
    return false;
}

static void begin_with(int (*poll)(lull_source *source, void *arg))
{
    releases = 0;
    MACHINE_ASSERT(lull_engine_create(NULL, &engine) == 0);
    struct source_state *state = calloc(1, sizeof *state);
    state->alive = true;
    const lull_source_options options = {.size = sizeof options,
                                         .arg = state,
                                         .poll = poll,
                                         .pending = is_alive,
                                         .release = release};
    MACHINE_ASSERT(lull_source_add(engine, &options, &target) == 0);
    /* With a source after it, the hazard pointer moves on instead of being cleared. */
    const lull_source_options other = {.size = sizeof other, .poll = poll, .pending = never};
    MACHINE_ASSERT(machine_random(2) == 0 || lull_source_add(engine, &other, NULL) == 0);
}

static void begin(void)
{
    begin_with(count_poll);
}

static void begin_self_removing(void)
{
    begin_with(remove_itself);
}

static void begin_without_membarrier(void)
{
    kernel_refuse_membarrier();
    begin();
}

static void end(void)
{
    /* The source must have been released already, and not by the destroy. */
    MACHINE_ASSERT(releases == 1);
    lull_engine_destroy(engine);
}

static void make_passes(void)
{
    for (int pass = 0; pass < 3; pass++) {
        MACHINE_ASSERT(lull_progress(engine) >= 0);
    }
}

static void remove_outside(void)
{
    /* The other threads take a while to create their contexts. */
    for (unsigned yields = machine_random(8); yields > 0; yields--) {
        machine_yield();
    }
    lull_source_remove(target);
    MACHINE_ASSERT(releases == 1);
}

static void remove_target(void *arg)
{
    (void)arg;
    lull_source_remove(target);
}

static void remove_in_posted_call(void)
{
    MACHINE_ASSERT(lull_engine_post(engine, remove_target, NULL) == 0);
    make_passes();
}

const struct check removal_checks[] = {
    {"removal/outside",
     {begin, {make_passes, make_passes, remove_outside}, end},
     15000,
     {{"lull_source_remove", "lull_fence_heavy", MACHINE_RACE},
      {"lull_context_protect", "hazard", MACHINE_RACE},
      {"lull_context_leave", "hazard", MACHINE_RACE},
      {"is_unused", "hazard", MACHINE_RACE},
      {"lull_source_lock_try", "locked", MACHINE_RACE}}},
    {"removal/in its own poll",
     {begin_self_removing, {make_passes, make_passes, make_passes}, end},
     10000,
     {{"is_unused", "hazard", MACHINE_RACE}}},
    {"removal/in another callback",
     {begin, {make_passes, make_passes, remove_in_posted_call}, end},
     10000,
     {{"is_unused", "hazard", MACHINE_RACE}}},
    {"removal/without membarrier",
     {begin_without_membarrier, {make_passes, make_passes, remove_outside}, end},
     10000,
     {{"lull_context_protect", "lull_fence_light", MACHINE_RACE}}},
    {0}};
