/*
 * Threads contend for one thread-safe libfabric queue, as in GASNet's testcontend. Party 0 stands
 * for another host, and echoes. The next `active=N` parties play ping-pong with it. The rest are
 * passive. LULL_POLL_MODE sets the mode, and `thread=1` adds a progress thread.
 */
#include "common.h"
#include "ofi_queue.h"
#include "subjects/passive.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>

/* A message is a round's number, its sender and whether it is the turn's last. */
enum {
    IS_LAST = 1,
    SENDER_SHIFT = 1,
    ROUND_SHIFT = 16,
    SENDER_MASK = (1 << (ROUND_SHIFT - SENDER_SHIFT)) - 1
};

struct player {
    /* Written by whichever thread handles the answer. The word is the whole message. */
    alignas(BENCH_LINE_BYTES) _Atomic uint64_t answer;
    alignas(BENCH_LINE_BYTES) uint64_t question;
    uint64_t rounds;
    unsigned index;
};

static struct ofi_end *const near = &ofi_ends[0];
static struct ofi_end *const far = &ofi_ends[1];
static lull_engine *near_engine;
static lull_engine *far_engine;
static lull_barrier *barrier;
static struct player *players;
static struct {
    alignas(BENCH_LINE_BYTES) uint64_t unfinished;
} echoer;

static void echo(lull_source *source, const void *entries, const fi_addr_t *senders, size_t count,
                 void *arg)
{
    (void)source;
    (void)senders;
    (void)arg;
    for (size_t i = 0; i < count; i++) {
        uint64_t word = ofi_end_take(far, (const struct fi_cq_msg_entry *)entries + i);
        ofi_queue_send(far, word);
        echoer.unfinished -= word & IS_LAST;
    }
}

static void deliver(lull_source *source, const void *entries, const fi_addr_t *senders,
                    size_t count, void *arg)
{
    (void)senders;
    (void)arg;
    lull_source_unlock(source);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = ofi_end_take(near, (const struct fi_cq_msg_entry *)entries + i);
        struct player *asker = &players[(word >> SENDER_SHIFT) & SENDER_MASK];
        atomic_store_explicit(&asker->answer, word, memory_order_relaxed);
    }
}

static bool all_finished(void *arg)
{
    (void)arg;
    return echoer.unfinished == 0;
}

static bool is_answered(void *arg)
{
    struct player *self = arg;
    return atomic_load_explicit(&self->answer, memory_order_relaxed) == self->question;
}

static void round_trip(void *arg, bool last)
{
    struct player *self = arg;
    self->question = ++self->rounds << ROUND_SHIFT | self->index << SENDER_SHIFT | last;
    ofi_queue_send(near, self->question);
    must_succeed(lull_progress_until(near_engine, is_answered, self, LULL_FOREVER));
}

static void play(struct party_turn *turn, void *arg)
{
    struct player *self = arg;
    uint64_t active = words_number(turn->command, "active", 1);
    if (self->index == 0) {
        turn->is_driver = true;
        echoer.unfinished = active;
        must_succeed(lull_progress_until(far_engine, all_finished, NULL, LULL_FOREVER));
    } else if (self->index <= active) {
        party_lead(turn, round_trip, self, 1);
    } else {
        passive_play(turn, near_engine, barrier, self->index);
    }
}

static void run(unsigned index)
{
    players[index].index = index;
    party_serve(index, play, &players[index]);
}

int main(int argc, char **argv)
{
    party_init(argc, argv);
    players = bench_allocate(party_count(), sizeof *players);
    ofi_queues_open(true, FI_THREAD_SAFE);
    must_succeed(lull_barrier_create(party_count(), &barrier));
    must_succeed(lull_engine_create(NULL, &near_engine));
    must_succeed(lull_engine_create(NULL, &far_engine));
    must_succeed(
        ofi_queue_add(near_engine, near,
                      (lull_ofi_options){.complete = deliver, .flags = LULL_SOURCE_THREAD_SAFE}));
    must_succeed(ofi_queue_add(
        far_engine, far, (lull_ofi_options){.complete = echo, .flags = LULL_SOURCE_SERIALIZED}));
    if (party_option("thread", 0))
        must_succeed(lull_progress_thread_start(near_engine, NULL));

    party_threads(run);
    lull_engine_destroy(near_engine);
    lull_engine_destroy(far_engine);
    lull_barrier_destroy(barrier);
    ofi_queues_close();
    free(players);
    return EXIT_SUCCESS;
}
