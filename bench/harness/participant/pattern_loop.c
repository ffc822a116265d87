/* The rounds of each pattern, for the leader and for the others. */
#include "harness/participant/pattern_loop.h"

#include "harness/participant/leader.h"
#include "harness/participant/pacing.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    COUNTER_BYTES = 512,
    HOT_EXCHANGES = 100
};

/* Each participant has these counters. */
enum counter {
    DONE, /* the last round that it has finished */
    INBOX,
    HOT,
    COUNTERS
};

static const struct counter_ops *ops;
static char *counters;
/* The round with which the leader ends the trial. Its posts order the accesses. */
static _Atomic uint32_t last_round;

struct loop_state {
    unsigned index;
    unsigned count;
    enum pattern pattern;
    struct pacing pacing;
    uint32_t round;
    uint32_t first_round; /* of this trial */
    uint32_t hot;
    uint32_t *seen; /* the value of each counter when this participant last read it */
};

static void post(unsigned owner, enum counter counter, uint32_t value)
{
    ops->post(counters + ((size_t)owner * COUNTERS + counter) * COUNTER_BYTES, value);
}

/* Returns the counter's value once that is at least `least`. */
static uint32_t await(struct loop_state *self, unsigned owner, enum counter counter, uint32_t least)
{
    size_t index = (size_t)owner * COUNTERS + counter;
    while (self->seen[index] < least)
        self->seen[index] = ops->await(counters + index * COUNTER_BYTES, self->seen[index]);
    return self->seen[index];
}

static void work(const struct loop_state *self)
{
    pacing_work(self->pacing, self->round - self->first_round + 5 * self->index);
}

static void exchange_hot(struct loop_state *self)
{
    unsigned partner = self->index ^ 1;
    for (int exchange = 0; partner < self->count && exchange < HOT_EXCHANGES; exchange++) {
        self->hot++;
        if (self->index < partner)
            post(self->index, HOT, self->hot);
        await(self, partner, HOT, self->hot);
        if (self->index > partner)
            post(self->index, HOT, self->hot);
    }
}

static void hand_out(struct loop_state *self, bool last)
{
    unsigned consumers = self->count - 1;
    for (unsigned consumer = 1; consumer <= consumers; consumer++) {
        work(self);
        await(self, consumer, DONE, self->round - 1);
        post(consumer, INBOX, self->round);
    }
    for (unsigned consumer = 1; last && consumer <= consumers; consumer++)
        await(self, consumer, DONE, self->round);
}

static void lead_round(void *arg, bool last)
{
    struct loop_state *self = arg;
    uint32_t round = ++self->round;
    if (last)
        atomic_store_explicit(&last_round, round, memory_order_relaxed);
    if (self->pattern == PATTERN_FAN_OUT) {
        hand_out(self, last);
    } else if (self->pattern == PATTERN_FORK_JOIN) {
        post(0, DONE, round);
        work(self);
        for (unsigned worker = 1; worker < self->count; worker++)
            await(self, worker, DONE, round);
    } else {
        if (self->pattern == PATTERN_STEADY)
            bench_sleep_until(bench_now() + self->pacing.steps);
        else
            work(self);
        post(0, DONE, round);
        uint32_t lag = self->pattern == PATTERN_PIPELINE && !last ? 2 * self->count : 0;
        await(self, self->count - 1, DONE, round > lag ? round - lag : 0);
        if (self->pattern == PATTERN_ALTERNATE)
            exchange_hot(self);
    }
}

static void follow_round(struct loop_state *self)
{
    uint32_t round = ++self->round;
    if (self->pattern == PATTERN_FAN_OUT)
        await(self, self->index, INBOX, round);
    else
        await(self, self->pattern == PATTERN_FORK_JOIN ? 0 : self->index - 1, DONE, round);
    if (self->pattern != PATTERN_STEADY)
        work(self);
    post(self->index, DONE, round);
    if (self->pattern == PATTERN_ALTERNATE)
        exchange_hot(self);
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    struct loop_state *self = arg;
    self->pattern = (enum pattern)protocol_number(trial->command, "pattern", PATTERN_RING);
    self->pacing = pacing_read(trial);
    self->first_round = self->round;
    if (self->index == 0) {
        trial->omits_cpu_time = self->pattern == PATTERN_STEADY;
        leader_run(trial, lead_round, self, 1);
        return;
    }
    do
        follow_round(self);
    while (atomic_load_explicit(&last_round, memory_order_relaxed) != self->round);
}

static void serve(unsigned index)
{
    struct loop_state self = {.index = index, .count = participant_count()};
    self.seen = bench_allocate((size_t)self.count * COUNTERS, sizeof *self.seen);
    participant_serve(index, run_trial, &self);
    free(self.seen);
}

void pattern_loop_serve(const struct counter_ops *counter_ops)
{
    _Static_assert(COUNTERS * COUNTER_BYTES <= BENCH_SHARED_BYTES, "the counters fit");
    ops = counter_ops;
    counters = participant_map_shared();
    participant_run_threads(serve);
}
