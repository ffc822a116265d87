/*
 * Measures a pass of an idle engine that has one source, `timers` timers and `descriptors`
 * descriptors. With `pending=0` the source has no `pending` callback.
 */
#include "harness/participant/leader.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/lull.h>

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

#define FAR_AHEAD_NS (3600 * BENCH_SECOND)

static bool is_pending(void *arg)
{
    atomic_int *queued = arg;
    return atomic_load_explicit(queued, memory_order_relaxed) != 0;
}

static int poll_queue(lull_source *source, void *arg)
{
    (void)source;
    return is_pending(arg);
}

static void fire(lull_timer *timer, void *arg)
{
    (void)timer;
    (void)arg;
    participant_die("a timer fired early");
}

static void read_descriptor(lull_descriptor *descriptor, unsigned events, void *arg)
{
    (void)descriptor;
    (void)arg;
    participant_die("an idle descriptor reported the events %#x", events);
}

void subjects_idle_passes(void *engine, bool last)
{
    (void)last;
    for (unsigned i = 0; i < LEADER_BATCH_SIZE; i++) {
        int result = lull_progress(engine);
        if (result < 0)
            must_succeed(result);
    }
}

static void add_timers(lull_engine *engine, unsigned count)
{
    lull_timer_options options = {
        .size = sizeof options, .fire = fire, .deadline = lull_now() + FAR_AHEAD_NS};
    for (unsigned i = 0; i < count; i++) {
        options.deadline += BENCH_MS;
        must_succeed(lull_timer_add(engine, &options, NULL));
    }
}

static void add_descriptors(lull_engine *engine, unsigned count)
{
    lull_descriptor_options options = {.size = sizeof options, .ready = read_descriptor};
    for (unsigned i = 0; i < count; i++) {
        options.fd = eventfd(0, EFD_CLOEXEC);
        if (options.fd < 0)
            participant_die("cannot open %u descriptors: %s", count, strerror(errno));
        must_succeed(lull_descriptor_add(engine, &options, NULL));
    }
}

void serve_engine_passes(void)
{
    static atomic_int queued;
    lull_engine *engine = NULL;
    must_succeed(lull_engine_create(NULL, &engine));
    lull_source_options source = {.size = sizeof source,
                                  .name = "idle",
                                  .arg = &queued,
                                  .poll = poll_queue,
                                  .pending = participant_option("pending", 1) ? is_pending : NULL};
    must_succeed(lull_source_add(engine, &source, NULL));
    add_timers(engine, participant_option("timers", 1));
    add_descriptors(engine, participant_option("descriptors", 0));
    leader_serve_batches(0, subjects_idle_passes, engine);
    lull_engine_destroy(engine);
}
