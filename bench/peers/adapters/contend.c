/*
 * Threads contend for one thread-safe libfabric queue, as in GASNet's testcontend. Participant 0
 * stands in for a remote host, and echoes every message. The next `active` participants each run a
 * ping-pong with it, and the rest are passive (see passive.h). LULL_POLL_MODE sets the engine's
 * mode, and `thread=1` adds a progress thread.
 */
#include "harness/participant/leader.h"
#include "ofi_queue.h"
#include "subjects/check.h"
#include "subjects/passive.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A message packs the round's number, the sender's index, and a bit that marks the last round. */
enum {
    IS_LAST = 1,
    SENDER_SHIFT = 1,
    ROUND_SHIFT = 16,
    SENDER_MASK = (1 << (ROUND_SHIFT - SENDER_SHIFT)) - 1
};

struct client {
    /* Whichever thread handles the reply writes this. It is the whole message, so it is relaxed. */
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint64_t reply;
    alignas(BENCH_CACHE_LINE_BYTES) uint64_t request;
    uint64_t rounds;
    unsigned index;
};

static struct ofi_end *const local = &ofi_ends[0];
static struct ofi_end *const remote = &ofi_ends[1];
static lull_engine *local_engine;
static lull_engine *remote_engine;
static lull_barrier *barrier;
static struct client *clients;
static struct {
    alignas(BENCH_CACHE_LINE_BYTES) uint64_t unfinished;
} server;

static void echo(lull_source *source, const void *entries, const fi_addr_t *senders, size_t count,
                 void *arg)
{
    (void)source;
    (void)senders;
    (void)arg;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = ofi_end_take(remote, (const struct fi_cq_msg_entry *)entries + i);
        ofi_queue_send(remote, word);
        server.unfinished -= word & IS_LAST;
    }
}

static void deliver(lull_source *source, const void *entries, const fi_addr_t *senders,
                    size_t count, void *arg)
{
    (void)senders;
    (void)arg;
    lull_source_unlock(source);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = ofi_end_take(local, (const struct fi_cq_msg_entry *)entries + i);
        struct client *sender = &clients[(word >> SENDER_SHIFT) & SENDER_MASK];
        atomic_store_explicit(&sender->reply, word, memory_order_relaxed);
    }
}

static bool all_finished(void *arg)
{
    (void)arg;
    return server.unfinished == 0;
}

static bool has_reply(void *arg)
{
    struct client *self = arg;
    return atomic_load_explicit(&self->reply, memory_order_relaxed) == self->request;
}

static void round_trip(void *arg, bool last)
{
    struct client *self = arg;
    self->request = ++self->rounds << ROUND_SHIFT | self->index << SENDER_SHIFT | last;
    ofi_queue_send(local, self->request);
    must_succeed(lull_progress_until(local_engine, has_reply, self, LULL_FOREVER));
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    struct client *self = arg;
    uint64_t active = protocol_number(trial->command, "active", 1);
    if (self->index == 0) {
        trial->omits_cpu_time = true;
        server.unfinished = active;
        must_succeed(lull_progress_until(remote_engine, all_finished, NULL, LULL_FOREVER));
    } else if (self->index <= active) {
        leader_run(trial, round_trip, self, 1);
    } else {
        passive_run(trial, local_engine, barrier, self->index);
    }
}

static void run(unsigned index)
{
    clients[index].index = index;
    participant_serve(index, run_trial, &clients[index]);
}

int main(int argc, char **argv)
{
    participant_init(argc, argv);
    clients = bench_allocate(participant_count(), sizeof *clients);
    ofi_queues_open(true, FI_THREAD_SAFE);
    must_succeed(lull_barrier_create(participant_count(), &barrier));
    must_succeed(lull_engine_create(NULL, &local_engine));
    must_succeed(lull_engine_create(NULL, &remote_engine));
    must_succeed(
        ofi_queue_add(local_engine, local,
                      (lull_ofi_options){.complete = deliver, .flags = LULL_SOURCE_THREAD_SAFE}));
    must_succeed(
        ofi_queue_add(remote_engine, remote,
                      (lull_ofi_options){.complete = echo, .flags = LULL_SOURCE_SERIALIZED}));
    if (participant_option("thread", 0))
        must_succeed(lull_progress_thread_start(local_engine, NULL));

    participant_run_threads(run);
    lull_engine_destroy(local_engine);
    lull_engine_destroy(remote_engine);
    lull_barrier_destroy(barrier);
    ofi_queues_close();
    free(clients);
    return EXIT_SUCCESS;
}
