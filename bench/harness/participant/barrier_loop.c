/* The rounds of the barrier benchmark, and the check that the barrier under test works. */
#include "harness/participant/barrier_loop.h"

#include "harness/participant/leader.h"
#include "harness/participant/pacing.h"

#include <inttypes.h>
#include <stdalign.h>
#include <stdatomic.h>

enum {
    /* Verifying the barrier moves a cache line, so most rounds skip that check. */
    ROUNDS_PER_CHECK = 64
};

/* All accesses are relaxed, because the barrier under test must order them. */
struct round_number {
    alignas(BENCH_CACHE_LINE_BYTES) _Atomic uint64_t round;
};

/*
 * The round with which the leader ends the trial, and the last checked round of each participant.
 */
static struct round_number last_round;
static struct round_number *arrivals;

struct loop_state {
    void (*wait)(unsigned index);
    unsigned index;
    unsigned neighbour;
    uint64_t round;
    uint64_t first_round; /* of this trial */
    struct pacing pacing;
    unsigned stragglers; /* with `straggler=1`, all participants, which work one at a time */
    uint64_t random;
    bool is_uneven;
};

void barrier_loop_init(void)
{
    arrivals = bench_allocate(participant_count(), sizeof *arrivals);
}

static void run_round(struct loop_state *self)
{
    if (self->is_uneven)
        bench_work_unevenly(&self->random, self->pacing.steps);
    else if (self->stragglers == 0 || self->round % self->stragglers == self->index)
        pacing_work(self->pacing, (uint32_t)(self->round - self->first_round));
    bool checks = ++self->round % ROUNDS_PER_CHECK == 0;
    if (checks)
        atomic_store_explicit(&arrivals[self->index].round, self->round, memory_order_relaxed);
    self->wait(self->index);
    if (checks &&
        atomic_load_explicit(&arrivals[self->neighbour].round, memory_order_relaxed) != self->round)
        participant_die("participant %u left round %" PRIu64 " before participant %u had arrived",
                        self->index, self->round, self->neighbour);
}

static void lead_round(void *arg, bool last)
{
    struct loop_state *self = arg;
    if (last)
        atomic_store_explicit(&last_round.round, self->round + 1, memory_order_relaxed);
    run_round(self);
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    struct loop_state *self = arg;
    self->pacing = pacing_read(trial);
    self->first_round = self->round;
    self->stragglers = protocol_number(trial->command, "straggler", 0) ? participant_count() : 0;
    self->is_uneven = protocol_number(trial->command, "uneven", 0) != 0;
    if (self->index == 0) {
        leader_run(trial, lead_round, self, 1);
        return;
    }
    bool is_idle = participant_verb_is(trial, "idle");
    do
        run_round(self);
    while (atomic_load_explicit(&last_round.round, memory_order_relaxed) != self->round);
    participant_record_wakeup(trial, is_idle);
}

void barrier_loop_serve(unsigned index, void (*wait)(unsigned index))
{
    struct loop_state self = {.wait = wait,
                              .index = index,
                              .neighbour = (index + 1) % participant_count(),
                              .random = index};
    participant_serve(index, run_trial, &self);
}
