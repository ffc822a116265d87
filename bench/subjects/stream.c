/*
 * A server whose single wait lasts for a whole stream of requests, and a client that spins for each
 * reply. The option `server` is "spin", "waiter" for a lull_waiter that nobody notifies, or "event"
 * for one that the client notifies.
 */
#include "harness/participant/channel.h"
#include "subjects/check.h"
#include "subjects/subjects.h"
#include "sys/cpu.h"

#include <lull/lull.h>

#include <stdalign.h>
#include <stdatomic.h>

static struct {
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint64_t message;
} inboxes[2];

static alignas(BENCH_CACHE_LINE_BYTES) lull_event event;

struct stream {
    struct channel channel;
    uint64_t seen;
    lull_event *event; /* NULL unless the client notifies */
    bool is_waiting;
    lull_waiter waiter;
};

/* Delivers a new message if there is one. The word is the whole message, so the load is relaxed. */
static bool poll_inbox(struct stream *self)
{
    uint64_t message =
        atomic_load_explicit(&inboxes[self->channel.index].message, memory_order_relaxed);
    if (message == self->seen)
        return false;
    self->seen = message;
    channel_deliver(&self->channel, &message, sizeof message);
    return true;
}

static void send_without_notify(struct channel *channel, unsigned count)
{
    (void)count;
    atomic_store_explicit(&inboxes[channel->index ^ 1].message, channel->out[0],
                          memory_order_relaxed);
}

static void send_and_notify(struct channel *channel, unsigned count)
{
    send_without_notify(channel, count);
    lull_event_notify(&event);
}

static void receive_spinning(struct channel *channel)
{
    while (!poll_inbox(channel->arg))
        lull_cpu_relax();
}

static void receive_on_waiter(struct channel *channel)
{
    struct stream *self = channel->arg;
    if (!self->is_waiting)
        lull_waiter_begin(&self->waiter, self->event, LULL_FOREVER);
    self->is_waiting = true;
    while (!poll_inbox(self))
        must_succeed(lull_waiter_idle(&self->waiter));
}

static void answer_on_waiter(struct channel *channel, unsigned count)
{
    struct stream *self = channel->arg;
    send_without_notify(channel, count);
    self->is_waiting = !channel->is_last;
    if (self->is_waiting)
        lull_waiter_progress(&self->waiter);
    else
        lull_waiter_end(&self->waiter);
}

static void run_participant(unsigned index)
{
    struct stream self = {.channel = {send_without_notify, receive_spinning, &self, .index = index},
                          .event = participant_option_is("server", "event") ? &event : NULL};
    if (index == 0 && self.event != NULL)
        self.channel.send = send_and_notify;
    if (index == 1 && !participant_option_is("server", "spin")) {
        self.channel.send = answer_on_waiter;
        self.channel.receive = receive_on_waiter;
    }
    channel_serve(&self.channel);
}

void serve_stream(void)
{
    must_succeed(lull_event_init(&event, 0));
    participant_run_threads(run_participant);
}
