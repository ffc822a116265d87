/*
 * Several threads asleep on one engine. This checks leader.c, until.c, arm.c, source_lock.c and
 * external_loop.c in src/engine. The source is a device that signals only while it is armed, as a
 * network card's completion queue does.
 */
#include "check.h"
#include "tokens.h"

#include <lull/clock.h>
#include <lull/engine.h>

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#define HOLD_NS UINT64_C(1000000)

enum {
    EVENTS = 2
};

/* Accesses to the device's state are coherent, but order no accesses to the host's memory. */
static struct device {
    int fd;
    unsigned flags;
    bool armed;
    int waiting;
} device;

static struct {
    int polls; /* under the source's lock */
    atomic_int handled;
    atomic_bool flag;
    atomic_int tokens;
} * shared;

static lull_engine *engine;
static lull_source *source;

static bool has_events(void *arg)
{
    (void)arg;
    machine_step();
    return device.waiting > 0;
}

static bool arms_last(void)
{
    return (device.flags & LULL_SOURCE_ARM_LAST) != 0;
}

static int poll_device(lull_source *polled, void *arg)
{
    shared->polls++;
    device.armed &= !arms_last();
    if (!has_events(arg)) {
        return 0;
    }
    int taken = device.waiting;
    device.waiting = 0;
    if (machine_random(2) == 0) {
        lull_source_unlock(polled);
    }
    atomic_fetch_add_explicit(&shared->handled, taken, memory_order_release);
    return taken;
}

static int arm_device(void *arg)
{
    shared->polls++;
    kernel_drain(device.fd);
    if (has_events(arg) && arms_last()) {
        return -EAGAIN;
    }
    device.armed = true;
    return 0;
}

static void begin_with(unsigned flags)
{
    shared = calloc(1, sizeof *shared);
    device = (struct device){.fd = eventfd(0, 0), .flags = flags};
    MACHINE_ASSERT(lull_engine_create(NULL, &engine) == 0);
    const lull_source_options options = {.size = sizeof options,
                                         .poll = poll_device,
                                         .pending = machine_random(2) == 0 ? has_events : NULL,
                                         .arm = arm_device,
                                         .fd = device.fd,
                                         .flags = flags};
    MACHINE_ASSERT(lull_source_add(engine, &options, &source) == 0);
}

static void begin(void)
{
    begin_with(0);
}

static void begin_arming_last(void)
{
    begin_with(LULL_SOURCE_ARM_LAST);
}

static void begin_either_way(void)
{
    begin_with(machine_random(2) == 0 ? 0 : LULL_SOURCE_ARM_LAST);
}

static void end(void)
{
    lull_engine_destroy(engine);
    free(shared);
}

static void random_delay(void)
{
    for (unsigned yields = machine_random(16); yields > 0; yields--) {
        machine_yield();
    }
}

static void complete(void)
{
    for (int event = 0; event < EVENTS; event++) {
        random_delay();
        device.waiting++;
        if (device.armed) {
            device.armed = false;
            eventfd_write(device.fd, 1);
        }
    }
}

/* Posting on a queue may undo its arming. */
static void post_and_complete(void)
{
    random_delay();
    MACHINE_ASSERT(lull_source_lock(source, LULL_FOREVER) == 0);
    shared->polls++;
    machine_yield();
    device.armed = false;
    lull_source_unlock(source);
    complete();
}

/* Holds it so long that the others request a handoff, and may time out just as it is granted. */
static void hold_the_lock(void)
{
    uint64_t deadline = machine_random(2) == 0 ? LULL_FOREVER : lull_now() + 2 * HOLD_NS;
    int result = lull_source_lock(source, deadline);
    if (result != -ETIMEDOUT) {
        MACHINE_ASSERT(result == 0);
        shared->polls++;
        lull_sleep_until(lull_now() + machine_random(4) * HOLD_NS);
        device.armed = false;
        lull_source_unlock(source);
    }
}

static void end_unlocked(void)
{
    MACHINE_ASSERT(lull_source_trylock(source));
    lull_source_unlock(source);
    end();
}

static bool has_handled(void *count)
{
    return atomic_load_explicit(&shared->handled, memory_order_acquire) >= *(int *)count;
}

static void wait_for(int count)
{
    MACHINE_ASSERT(lull_progress_until(engine, has_handled, &count, LULL_FOREVER) == 0);
}

static void wait_for_one(void)
{
    wait_for(1);
}

static void wait_for_all(void)
{
    wait_for(EVENTS);
}

static void run_external_loop(void)
{
    int count = 1 + (int)machine_random(EVENTS);
    while (!has_handled(&count)) {
        int timeout_ms = 0;
        MACHINE_ASSERT(lull_engine_prepare(engine, &timeout_ms) == 0);
        if (!has_handled(&count)) {
            kernel_await(lull_engine_fd(engine), timeout_ms);
        }
        MACHINE_ASSERT(lull_engine_dispatch(engine) >= 0);
        if (timeout_ms == 0) {
            machine_yield();
        }
    }
}

static void make_two_passes(void)
{
    for (int pass = 0; pass < 2; pass++) {
        random_delay();
        MACHINE_ASSERT(lull_progress(engine) >= 0);
    }
}

static bool flag_is_set(void *arg)
{
    (void)arg;
    return atomic_load_explicit(&shared->flag, memory_order_acquire);
}

static void wait_for_flag(void)
{
    MACHINE_ASSERT(lull_progress_until(engine, flag_is_set, NULL, LULL_FOREVER) == 0);
}

static void set_flag(void *arg)
{
    (void)arg;
    atomic_store_explicit(&shared->flag, true, memory_order_release);
}

static void post_or_notify(void)
{
    random_delay();
    if (machine_random(2) == 0) {
        MACHINE_ASSERT(lull_engine_post(engine, set_flag, NULL) == 0);
    } else {
        set_flag(NULL);
        lull_engine_notify(engine);
    }
}

static void consume(void)
{
    MACHINE_ASSERT(lull_progress_until(engine, tokens_take, &shared->tokens, LULL_FOREVER) == 0);
}

static void add_two_tokens(void)
{
    for (int token = 0; token < 2; token++) {
        random_delay();
        tokens_add(&shared->tokens);
        lull_engine_notify_one(engine);
    }
}

const struct check engine_checks[] = {
    {"engine/arm then poll",
     {begin, {wait_for_one, wait_for_all, make_two_passes, post_and_complete}, end},
     10000,
     {{"lock_or_request_wake", "lull_fence_heavy", MACHINE_HANG},
      {"lull_leader_wake_after_events", "lull_fence()", MACHINE_HANG},
      {"lull_source_lock_drop", "locked", MACHINE_RACE}}},
    {"engine/arm last",
     {begin_arming_last, {wait_for_one, wait_for_all, make_two_passes, post_and_complete}, end},
     10000,
     {{"lock_or_request_wake", "lull_fence_heavy", MACHINE_HANG}}},
    {"engine/external loop",
     {begin_either_way, {wait_for_one, wait_for_all, run_external_loop, post_and_complete}, end},
     10000,
     {{"lull_leader_wake_after_events", "lull_fence()", MACHINE_HANG}}},
    {"engine/lock handoff",
     {begin_either_way,
      {wait_for_all, hold_the_lock, hold_the_lock, post_and_complete},
      end_unlocked},
     10000,
     {{"lull_source_lock_grant", "handoff", MACHINE_RACE},
      {"cancel_request", "handoff", MACHINE_RACE}}},
    {"engine/notify and post",
     {begin, {wait_for_flag, wait_for_flag, wait_for_flag, post_or_notify}, end},
     5000,
     {{"lull_engine_notify", "lull_fence", MACHINE_HANG}}},
    {"engine/notify_one",
     {begin, {consume, consume, add_two_tokens}, end},
     5000,
     {{"lull_engine_notify_one", "lull_fence", MACHINE_HANG}}},
    {0}};
