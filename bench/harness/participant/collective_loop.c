/* The rounds of the benchmark of collectives. */
#include "harness/participant/collective_loop.h"

#include "harness/participant/leader.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    PAGE_BYTES = 4096
};

static uint64_t *allocate_blocks(const struct collective_loop *self)
{
    size_t words = self->words * self->participants;
    uint64_t *blocks =
        aligned_alloc(PAGE_BYTES, (words * sizeof *blocks / PAGE_BYTES + 1) * PAGE_BYTES);
    if (blocks == NULL)
        participant_die("cannot allocate %zu words", words);
    for (size_t word = 0; word < words; word++)
        blocks[word] = word;
    return blocks;
}

static void resize_blocks(struct collective_loop *self, size_t words)
{
    if (words == self->words)
        return;
    free(self->input);
    free(self->output);
    self->words = words;
    self->input = words != 0 ? allocate_blocks(self) : NULL;
    self->output = words != 0 ? allocate_blocks(self) : NULL;
}

static bool exchange_blocks(struct collective_loop *self, bool last)
{
    size_t words = self->words;
    self->round++;
    for (size_t block = 0; block < (self->gathers ? 1 : self->participants); block++) {
        self->input[block * words] = 2 * (self->round + self->index) + last;
        self->input[(block + 1) * words - 1] = self->input[block * words];
    }
    (self->gathers ? self->allgather : self->alltoall)(self->input, self->output,
                                                       words * sizeof(uint64_t));
    for (size_t block = 0; block < self->participants; block++) {
        uint64_t first = self->output[block * words];
        if (first / 2 != self->round + block || first != self->output[(block + 1) * words - 1])
            participant_die("block %zu of round %" PRIu64 " is wrong", block, self->round);
    }
    return self->output[0] % 2 != 0;
}

/* Runs one round, and returns whether the leader marked it as the last. */
static bool run_round(struct collective_loop *self, bool last)
{
    if (self->words != 0)
        return exchange_blocks(self, last);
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
    self->gathers = protocol_number(trial->command, "gathers", 0) != 0;
    resize_blocks(self, protocol_number(trial->command, "size", 0) / sizeof(uint64_t));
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
    resize_blocks(self, 0);
}
