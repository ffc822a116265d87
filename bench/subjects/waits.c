/* Subjects for lull's waits among threads: events, word waits, lull_poll_until() and the barrier.
 */
#include "harness/participant/barrier_loop.h"
#include "harness/participant/channel.h"
#include "harness/participant/pattern_loop.h"
#include "subjects/check.h"
#include "subjects/subjects.h"

#include <lull/lull.h>

#include <stdalign.h>
#include <stdatomic.h>

struct inbox {
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint64_t message;
    alignas(BENCH_CACHE_LINE_BYTES) lull_event event;
};

struct inbox_channel {
    struct channel channel;
    struct inbox *own;
    struct inbox *partner;
    uint64_t seen;
};

static struct inbox *inboxes;

/* The word is the whole message, so a relaxed load is enough. */
static bool has_message(void *arg)
{
    struct inbox_channel *self = arg;
    uint64_t message = atomic_load_explicit(&self->own->message, memory_order_relaxed);
    if (message == self->seen)
        return false;
    self->seen = message;
    return true;
}

static void send_without_notify(struct channel *channel, unsigned count)
{
    (void)count;
    const struct inbox_channel *self = channel->arg;
    atomic_store_explicit(&self->partner->message, channel->out[0], memory_order_relaxed);
}

static void send_and_notify(struct channel *channel, unsigned count)
{
    const struct inbox_channel *self = channel->arg;
    send_without_notify(channel, count);
    lull_event_notify(&self->partner->event);
}

static void receive_by_event(struct channel *channel)
{
    struct inbox_channel *self = channel->arg;
    must_succeed(lull_event_wait(&self->own->event, has_message, self, LULL_FOREVER));
    channel_deliver(channel, &self->seen, sizeof self->seen);
}

static void receive_by_polling(struct channel *channel)
{
    struct inbox_channel *self = channel->arg;
    must_succeed(lull_poll_until(has_message, self, LULL_FOREVER));
    channel_deliver(channel, &self->seen, sizeof self->seen);
}

static void run_channel(struct channel channel)
{
    struct inbox_channel self = {
        .channel = channel, .own = &inboxes[channel.index], .partner = &inboxes[channel.index ^ 1]};
    self.channel.arg = &self;
    channel_serve(&self.channel);
}

static void run_events(unsigned index)
{
    run_channel(
        (struct channel){.send = send_and_notify, .receive = receive_by_event, .index = index});
}

static void run_polling(unsigned index)
{
    run_channel((struct channel){
        .send = send_without_notify, .receive = receive_by_polling, .index = index});
}

void serve_events(void)
{
    inboxes = participant_map_shared();
    for (unsigned i = 0; i < participant_count(); i++)
        must_succeed(lull_event_init(&inboxes[i].event, 0));
    participant_run_threads(run_events);
}

void serve_polling(void)
{
    inboxes = participant_map_shared();
    participant_run_threads(run_polling);
}

struct counter {
    alignas(BENCH_CACHE_LINE_BYTES) uint32_t value;
    alignas(BENCH_CACHE_LINE_BYTES) lull_event event;
};

struct change {
    const struct counter *counter;
    uint32_t value;
};

static bool has_changed(void *arg)
{
    struct change *change = arg;
    uint32_t old = change->value;
    change->value = __atomic_load_n(&change->counter->value, __ATOMIC_ACQUIRE);
    return change->value != old;
}

static void post_by_event(void *arg, uint32_t value)
{
    struct counter *counter = arg;
    __atomic_store_n(&counter->value, value, __ATOMIC_RELEASE);
    lull_event_notify(&counter->event);
}

static uint32_t await_by_event(void *arg, uint32_t old)
{
    struct counter *counter = arg;
    struct change change = {counter, old};
    must_succeed(lull_event_wait(&counter->event, has_changed, &change, LULL_FOREVER));
    return change.value;
}

void serve_event_patterns(void)
{
    pattern_loop_serve(&(struct counter_ops){post_by_event, await_by_event});
}

static void post_by_word(void *arg, uint32_t value)
{
    uint32_t *word = arg;
    __atomic_store_n(word, value, __ATOMIC_RELEASE);
    lull_word_wake(word);
}

static uint32_t await_by_word(void *arg, uint32_t old)
{
    const uint32_t *word = arg;
    must_succeed(lull_word_wait(word, old, LULL_FOREVER));
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

void serve_word_patterns(void)
{
    pattern_loop_serve(&(struct counter_ops){post_by_word, await_by_word});
}

static lull_barrier *barrier;

static void wait_at_barrier(unsigned index)
{
    must_succeed(lull_barrier_wait(barrier, index, LULL_FOREVER));
}

static void run_barrier(unsigned index)
{
    barrier_loop_serve(index, wait_at_barrier);
}

void serve_barrier(void)
{
    must_succeed(lull_barrier_create(participant_count(), &barrier));
    barrier_loop_init();
    participant_run_threads(run_barrier);
    lull_barrier_destroy(barrier);
}
