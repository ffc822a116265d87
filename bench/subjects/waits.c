/* lull's waits among threads: events, polling and the barrier. */
#include "harness/participant/barrier_loop.h"
#include "harness/participant/channel.h"
#include "subjects/subjects.h"

#include <lull/lull.h>

#include <stdalign.h>
#include <stdatomic.h>

struct inbox {
    alignas(BENCH_LINE_BYTES) _Atomic uint64_t message;
    alignas(BENCH_LINE_BYTES) lull_event event;
};

struct inbox_link {
    struct link link;
    struct inbox *own;
    struct inbox *partner;
    uint64_t seen;
};

static struct inbox *inboxes;

/* The message is the word itself, so nothing else needs ordering. */
static bool has_message(void *arg)
{
    struct inbox_link *self = arg;
    uint64_t message = atomic_load_explicit(&self->own->message, memory_order_relaxed);
    if (message == self->seen)
        return false;
    self->seen = message;
    return true;
}

static void send_silently(struct link *link, unsigned count)
{
    (void)count;
    const struct inbox_link *self = link->arg;
    atomic_store_explicit(&self->partner->message, link->out[0], memory_order_relaxed);
}

static void send_and_notify(struct link *link, unsigned count)
{
    const struct inbox_link *self = link->arg;
    send_silently(link, count);
    lull_event_notify(&self->partner->event);
}

static void receive_by_event(struct link *link)
{
    struct inbox_link *self = link->arg;
    subjects_check(lull_event_wait(&self->own->event, has_message, self, LULL_FOREVER));
    link_take(link, &self->seen, sizeof self->seen);
}

static void receive_by_polling(struct link *link)
{
    struct inbox_link *self = link->arg;
    subjects_check(lull_poll_until(has_message, self, LULL_FOREVER));
    link_take(link, &self->seen, sizeof self->seen);
}

static void run_link(struct link link)
{
    struct inbox_link self = {
        .link = link, .own = &inboxes[link.index], .partner = &inboxes[link.index ^ 1]};
    self.link.arg = &self;
    link_serve(&self.link);
}

static void run_events(unsigned index)
{
    run_link((struct link){.send = send_and_notify, .receive = receive_by_event, .index = index});
}

static void run_polling(unsigned index)
{
    run_link((struct link){.send = send_silently, .receive = receive_by_polling, .index = index});
}

void serve_events(void)
{
    inboxes = party_shared();
    for (unsigned i = 0; i < party_count(); i++)
        subjects_check(lull_event_init(&inboxes[i].event, 0));
    party_threads(run_events);
}

void serve_polling(void)
{
    inboxes = party_shared();
    party_threads(run_polling);
}

static lull_barrier *barrier;

static void wait_at_barrier(unsigned index)
{
    subjects_check(lull_barrier_wait(barrier, index, LULL_FOREVER));
}

static void run_barrier(unsigned index)
{
    meet_serve(index, wait_at_barrier);
}

void serve_barrier(void)
{
    subjects_check(lull_barrier_create(party_count(), &barrier));
    meet_prepare();
    party_threads(run_barrier);
    lull_barrier_destroy(barrier);
}
