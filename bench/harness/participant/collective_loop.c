/* The rounds of the benchmark of collectives. */
#include "harness/participant/collective_loop.h"

#include "harness/participant/leader.h"

#include <inttypes.h>

/* Runs one round, and returns whether the leader marked it as the last. */
static bool run_round(struct collective_loop *self, bool last)
{
    if (self->is_idle && self->barriers > 0) {
        self->barrier();
        return true;
    }
    for (unsigned i = 0; i < self->barriers; i++)
        self->barrier();
    self->round++;
    uint64_t sum = self->sum(2 * self->round + last);
    if (sum / 2 != self->round * self->participants)
        participant_die("the sum of round %" PRIu64 " is wrong at participant %u", self->round,
                        self->index);
    return sum % 2 != 0;
}

static void lead_round(void *arg, bool last)
{
    run_round(arg, last);
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    struct collective_loop *self = arg;
    self->barriers = (unsigned)protocol_number(trial->command, "barriers", 0);
    self->is_idle = participant_verb_is(trial, "idle");
    if (self->index == 0) {
        leader_run(trial, lead_round, self, self->barriers + 1);
        return;
    }
    while (!run_round(self, false)) {
    }
    participant_record_wakeup(trial, self->is_idle);
}

void collective_loop_serve(struct collective_loop *self)
{
    self->participants = participant_count();
    participant_serve(self->index, run_trial, self);
}
