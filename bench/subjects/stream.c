/*
 * A server whose one wait lasts for a whole stream of requests, and a client that spins for each
 * answer. `server=` is "spin", "waiter", or "event" for a waiter that the client notifies.
 */
#include "harness/participant/channel.h"
#include "subjects/subjects.h"
#include "sys/cpu.h"

#include <lull/lull.h>

#include <stdalign.h>
#include <stdatomic.h>

static struct {
    alignas(BENCH_LINE_BYTES) _Atomic uint64_t message;
} inboxes[2];

static alignas(BENCH_LINE_BYTES) lull_event event;

struct stream {
    struct link link;
    uint64_t seen;
    lull_event *event; /* NULL unless the client notifies */
    bool is_waiting;
    lull_waiter waiter;
};

/* The message is the word itself, so nothing else needs ordering. */
static bool take_message(struct stream *self)
{
    uint64_t message =
        atomic_load_explicit(&inboxes[self->link.index].message, memory_order_relaxed);
    if (message == self->seen)
        return false;
    self->seen = message;
    link_take(&self->link, &message, sizeof message);
    return true;
}

static void send_plainly(struct link *link, unsigned count)
{
    (void)count;
    atomic_store_explicit(&inboxes[link->index ^ 1].message, link->out[0], memory_order_relaxed);
}

static void send_and_notify(struct link *link, unsigned count)
{
    send_plainly(link, count);
    lull_event_notify(&event);
}

static void receive_spinning(struct link *link)
{
    while (!take_message(link->arg))
        lull_cpu_relax();
}

static void receive_on_waiter(struct link *link)
{
    struct stream *self = link->arg;
    if (!self->is_waiting)
        lull_waiter_begin(&self->waiter, self->event, LULL_FOREVER);
    self->is_waiting = true;
    while (!take_message(self))
        subjects_check(lull_waiter_idle(&self->waiter));
}

static void answer_on_waiter(struct link *link, unsigned count)
{
    struct stream *self = link->arg;
    send_plainly(link, count);
    self->is_waiting = !link->is_last;
    if (self->is_waiting)
        lull_waiter_progress(&self->waiter);
    else
        lull_waiter_end(&self->waiter);
}

static void run_party(unsigned index)
{
    struct stream self = {.link = {send_plainly, receive_spinning, &self, .index = index},
                          .event = party_option_is("server", "event") ? &event : NULL};
    if (index == 0 && self.event != NULL)
        self.link.send = send_and_notify;
    if (index == 1 && !party_option_is("server", "spin")) {
        self.link.send = answer_on_waiter;
        self.link.receive = receive_on_waiter;
    }
    link_serve(&self.link);
}

void serve_stream(void)
{
    subjects_check(lull_event_init(&event, 0));
    party_threads(run_party);
}
