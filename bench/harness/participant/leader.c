/* How a leader times its rounds. */
#include "harness/participant/participant.h"

#include <stdlib.h>

enum {
    /* Where parties take turns on one CPU, every other round finds the rest already there. */
    LEAST_ROUNDS = 2,
    /* Rounds between clock reads: enough to hide the read, few enough if each loses a slice. */
    MOST_ROUNDS_UNTIMED = 32,
    /* A batch that takes longer has no need to hide the read. */
    SHORT_BATCH_NS = 100000,
    MOST_TAIL_SAMPLES = 16384
};

static void lead_mean(struct party_turn *turn, party_round_fn round, void *arg, unsigned operations)
{
    round(arg, false); /* everybody is awake after this one */
    uint64_t begin = bench_now();
    uint64_t rounds = 1;
    unsigned batch = 1;
    for (uint64_t now = begin; now < turn->end || rounds < LEAST_ROUNDS;) {
        for (unsigned i = 0; i < batch; i++)
            round(arg, false);
        rounds += batch;
        uint64_t before = now;
        now = bench_now();
        if (now - before > SHORT_BATCH_NS)
            batch = 1;
        else if (batch < MOST_ROUNDS_UNTIMED)
            batch *= 2;
    }
    round(arg, true);
    party_report(turn, "finish", bench_now());
    party_report(turn, "begin", begin);
    party_report(turn, "operations", rounds * operations);
}

static int by_size(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void party_report_quantiles(struct party_turn *turn, uint64_t *samples, size_t count,
                            unsigned operations)
{
    qsort(samples, count, sizeof *samples, by_size);
    party_report(turn, "p50", samples[count / 2] / operations);
    party_report(turn, "p99", samples[count * 99 / 100] / operations);
}

static void lead_tail(struct party_turn *turn, party_round_fn round, void *arg, unsigned operations)
{
    uint64_t *samples = bench_allocate(MOST_TAIL_SAMPLES, sizeof *samples);
    size_t count = 0;
    round(arg, false);
    uint64_t now = bench_now();
    for (bool last = false; !last;) {
        last = (now >= turn->end && count + 1 >= LEAST_ROUNDS) || count == MOST_TAIL_SAMPLES - 1;
        round(arg, last);
        uint64_t before = now;
        now = bench_now();
        samples[count++] = now - before;
    }
    party_report_quantiles(turn, samples, count, operations);
    free(samples);
}

static void lead_idle(struct party_turn *turn, party_round_fn round, void *arg)
{
    turn->is_driver = true;
    bench_sleep_until(turn->end);
    uint64_t sent = bench_now();
    round(arg, true);
    party_report(turn, "sent", sent);
}

void party_lead(struct party_turn *turn, party_round_fn round, void *arg, unsigned operations)
{
    if (party_turn_is(turn, "mean"))
        lead_mean(turn, round, arg, operations);
    else if (party_turn_is(turn, "tail"))
        lead_tail(turn, round, arg, operations);
    else if (party_turn_is(turn, "idle"))
        lead_idle(turn, round, arg);
    else
        party_die("unknown command: %s", turn->command);
}

void party_work_unevenly(uint64_t *state, uint64_t steps)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    bench_work((*state >> 33) % (2 * steps + 1));
}

struct batches {
    party_round_fn batch;
    void *arg;
};

static void play_batches(struct party_turn *turn, void *arg)
{
    const struct batches *batches = arg;
    party_lead(turn, batches->batch, batches->arg, PARTY_BATCH);
}

void party_serve_batches(unsigned index, party_round_fn batch, void *arg)
{
    party_serve(index, play_batches, &(struct batches){batch, arg});
}
