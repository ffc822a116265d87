/* The producer and the waiters of stream.h. */
#include "engine/stream.h"

#include <errno.h>

static void deliver(void *arg, unsigned item)
{
    struct stream *stream = arg;
    if (stream->waiters == 0) {
        count_call(&stream->seen);
    } else {
        count_call(&stream->delivered[item % stream->waiters]);
    }
}

struct waiter {
    struct stream *stream;
    unsigned index;
    unsigned seen;
};

static bool has_new_item(void *arg)
{
    const struct waiter *waiter = arg;
    struct test_threshold threshold = {&waiter->stream->delivered[waiter->index], waiter->seen + 1};
    return test_threshold_reached(&threshold) || test_is_set(&waiter->stream->over);
}

static void wait_for_items(void *arg, unsigned index)
{
    struct stream *stream = arg;
    struct waiter waiter = {.stream = stream, .index = index};
    uint64_t random = test_seed(index);
    for (;; waiter.seen++) {
        CHECK(lull_progress_until(engine, has_new_item, &waiter, LULL_FOREVER) == 0);
        if (test_is_set(&stream->over)) {
            return;
        }
        count_call(&stream->seen);
        test_random_pause(&random);
    }
}

struct disturber {
    struct stream *stream;
    uint64_t random;
    atomic_uint stop;
};

static void disturb(void *arg, unsigned index)
{
    (void)index;
    struct disturber *disturber = arg;
    while (!test_is_set(&disturber->stop)) {
        disturber->stream->disturb(disturber->stream, &disturber->random);
        test_sleep(test_below(&disturber->random, 100 * TEST_US));
    }
}

/*
 * The disturbing thread could handle an item whose wake-up was lost, and so hide the loss. It is
 * therefore stopped before the stream waits for the burst to be seen.
 */
static unsigned push_burst(struct stream *stream, uint64_t *random)
{
    struct disturber disturber = {.stream = stream, .random = test_random(random)};
    bool disturbed = stream->disturb != NULL && test_below(random, 2) == 0;
    struct test_team *team = test_team_start(disturbed, disturb, &disturber);
    unsigned count = test_below(random, 4) == 0 ? 1 + (unsigned)test_below(random, 6) : 1;
    if (disturbed) {
        test_sleep(test_below(random, 200 * TEST_US));
    }
    for (unsigned index = 0; index < count; index++) {
        test_random_pause(random);
        queue_push(&stream->queues[test_below(random, stream->queue_count)]);
    }
    atomic_store(&disturber.stop, 1);
    test_team_join(team);
    return count;
}

void stream_run(struct stream *stream)
{
    for (unsigned index = 0; index < stream->queue_count; index++) {
        stream->queues[index].handle = deliver;
        stream->queues[index].arg = stream;
        queue_add(&stream->queues[index]);
    }
    struct test_team *team = test_team_start(stream->waiters, wait_for_items, stream);
    static unsigned runs;
    uint64_t random = test_seed(1000 + runs++);
    unsigned total = 0;
    for (struct test_budget budget = test_budget(stream->length_ns); test_budget_left(&budget);) {
        total += push_burst(stream, &random);
        test_await(&stream->seen, total);
    }
    stop_waiters(team, &stream->over);
    for (unsigned index = 0; index < stream->queue_count; index++) {
        struct queue *queue = &stream->queues[index];
        lull_source_remove(queue->source);
        CHECK(atomic_load(&queue->handled) == atomic_load(&queue->pushed));
    }
    CHECK(atomic_load(&stream->seen) == total);
}

void stream_use_signalling_kinds(struct stream *stream, unsigned flags)
{
    stream->queue_count = QUEUE_NOTIFIED + 1;
    for (unsigned kind = 0; kind < stream->queue_count; kind++) {
        stream->queues[kind].kind = (enum queue_kind)kind;
        stream->queues[kind].flags = flags;
        stream->queues[kind].has_pending = kind % 2 == 0;
    }
}

void stream_poll_once(struct stream *stream, uint64_t *random)
{
    (void)stream;
    CHECK(lull_progress(engine) >= 0);
    test_random_pause(random);
}

void stream_wait_briefly(struct stream *stream, uint64_t *random)
{
    (void)stream;
    uint64_t deadline =
        test_below(random, 4) == 0 ? 0 : lull_now() + test_below(random, 300 * TEST_US);
    CHECK(lull_progress_until(engine, test_never, NULL, deadline) == -ETIMEDOUT);
    CHECK(lull_now() >= deadline);
}
