#include "harness/participant/collective_loop.h"

#include <inttypes.h>

/* Returns whether party 0 has said that the round is the last. */
static bool play_round(struct together *self, bool last)
{
    if (self->is_idle && self->barriers > 0) {
        self->barrier();
        return true;
    }
    for (unsigned i = 0; i < self->barriers; i++)
        self->barrier();
    self->round++;
    uint64_t sum = self->sum(2 * self->round + last);
    if (sum / 2 != self->round * self->parties)
        party_die("the sum of round %" PRIu64 " is wrong at party %u", self->round, self->index);
    return sum % 2 != 0;
}

static void lead_round(void *arg, bool last)
{
    play_round(arg, last);
}

static void play(struct party_turn *turn, void *arg)
{
    struct together *self = arg;
    self->barriers = (unsigned)words_number(turn->command, "barriers", 0);
    self->is_idle = party_turn_is(turn, "idle");
    if (self->index == 0) {
        party_lead(turn, lead_round, self, self->barriers + 1);
        return;
    }
    while (!play_round(self, false)) {
    }
    party_woke(turn, self->is_idle);
}

void together_serve(struct together *self)
{
    self->parties = party_count();
    party_serve(self->index, play, self);
}
