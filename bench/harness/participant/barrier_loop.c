#include "harness/participant/barrier_loop.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdatomic.h>

enum {
    /* Checking moves a cache line, so most rounds go without. */
    ROUNDS_A_CHECK = 64
};

/* Relaxed throughout: it is for the barrier under test to order these. */
struct mark {
    alignas(BENCH_LINE_BYTES) _Atomic uint64_t round;
};

static struct mark last_round;
static struct mark *arrivals;

struct member {
    void (*wait)(unsigned index);
    unsigned index;
    unsigned neighbour;
    uint64_t round;
    uint64_t work;
    uint64_t random;
    bool is_uneven;
};

void meet_prepare(void)
{
    arrivals = bench_allocate(party_count(), sizeof *arrivals);
}

static void meet(struct member *self)
{
    if (self->is_uneven)
        party_work_unevenly(&self->random, self->work);
    else
        bench_work(self->work);
    bool checks = ++self->round % ROUNDS_A_CHECK == 0;
    if (checks)
        atomic_store_explicit(&arrivals[self->index].round, self->round, memory_order_relaxed);
    self->wait(self->index);
    if (checks &&
        atomic_load_explicit(&arrivals[self->neighbour].round, memory_order_relaxed) != self->round)
        party_die("party %u left round %" PRIu64 " before party %u had arrived", self->index,
                  self->round, self->neighbour);
}

static void lead_round(void *arg, bool last)
{
    struct member *self = arg;
    if (last)
        atomic_store_explicit(&last_round.round, self->round + 1, memory_order_relaxed);
    meet(self);
}

static void play(struct party_turn *turn, void *arg)
{
    struct member *self = arg;
    self->work = words_number(turn->command, "work", 0);
    self->is_uneven = words_number(turn->command, "uneven", 0) != 0;
    if (self->index == 0) {
        party_lead(turn, lead_round, self, 1);
        return;
    }
    bool is_idle = party_turn_is(turn, "idle");
    do
        meet(self);
    while (atomic_load_explicit(&last_round.round, memory_order_relaxed) != self->round);
    party_woke(turn, is_idle);
}

void meet_serve(unsigned index, void (*wait)(unsigned index))
{
    struct member self = {
        .wait = wait, .index = index, .neighbour = (index + 1) % party_count(), .random = index};
    party_serve(index, play, &self);
}
