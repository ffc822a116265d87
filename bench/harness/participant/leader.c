/* Times the leader's rounds, for each of the three standard verbs. */
#include "harness/participant/leader.h"

#include <stdlib.h>

enum {
    /*
     * Where participants share one CPU, the leader finds the others already waiting in every second
     * round. A single round would not be representative.
     */
    MIN_ROUNDS = 2,
    /*
     * The most rounds between two clock reads. It is large enough to amortise the read, and small
     * enough that a trial still ends soon if each round costs a time slice.
     */
    MAX_ROUNDS_UNTIMED = 32,
    /* A batch that takes longer than this dwarfs the clock read, so the next batch is one round. */
    SHORT_BATCH_NS = 100000,
    MAX_TAIL_SAMPLES = 16384
};

static void run_mean(struct participant_trial *trial, leader_round_fn round, void *arg,
                     unsigned operations)
{
    /* This round is not timed. Every participant is awake after it. */
    round(arg, false);
    uint64_t begin = bench_now();
    /* The count starts at 1 for the final round, which follows the loop. */
    uint64_t rounds = 1;
    unsigned batch = 1;
    for (uint64_t now = begin; now < trial->end || rounds < MIN_ROUNDS;) {
        for (unsigned i = 0; i < batch; i++)
            round(arg, false);
        rounds += batch;
        uint64_t before = now;
        now = bench_now();
        if (now - before > SHORT_BATCH_NS)
            batch = 1;
        else if (batch < MAX_ROUNDS_UNTIMED)
            batch *= 2;
    }
    round(arg, true);
    participant_report(trial, "finish", bench_now());
    participant_report(trial, "begin", begin);
    participant_report(trial, "operations", rounds * operations);
}

static int compare_samples(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void leader_report_quantiles(struct participant_trial *trial, uint64_t *samples, size_t count,
                             unsigned operations)
{
    qsort(samples, count, sizeof *samples, compare_samples);
    participant_report(trial, "p50", samples[count / 2] / operations);
    participant_report(trial, "p99", samples[count * 99 / 100] / operations);
}

static void run_tail(struct participant_trial *trial, leader_round_fn round, void *arg,
                     unsigned operations)
{
    uint64_t *samples = bench_allocate(MAX_TAIL_SAMPLES, sizeof *samples);
    size_t count = 0;
    round(arg, false);
    uint64_t now = bench_now();
    for (bool last = false; !last;) {
        last = (now >= trial->end && count + 1 >= MIN_ROUNDS) || count == MAX_TAIL_SAMPLES - 1;
        round(arg, last);
        uint64_t before = now;
        now = bench_now();
        samples[count++] = now - before;
    }
    leader_report_quantiles(trial, samples, count, operations);
    free(samples);
}

static void run_idle(struct participant_trial *trial, leader_round_fn round, void *arg)
{
    trial->omits_cpu_time = true;
    bench_sleep_until(trial->end);
    uint64_t sent = bench_now();
    round(arg, true);
    participant_report(trial, "sent", sent);
}

void leader_run(struct participant_trial *trial, leader_round_fn round, void *arg,
                unsigned operations)
{
    if (participant_verb_is(trial, "mean"))
        run_mean(trial, round, arg, operations);
    else if (participant_verb_is(trial, "tail"))
        run_tail(trial, round, arg, operations);
    else if (participant_verb_is(trial, "idle"))
        run_idle(trial, round, arg);
    else
        participant_die("unknown command: %s", trial->command);
}

struct batches {
    leader_round_fn batch;
    void *arg;
};

static void run_batches(struct participant_trial *trial, void *arg)
{
    const struct batches *batches = arg;
    leader_run(trial, batches->batch, batches->arg, LEADER_BATCH_SIZE);
}

void leader_serve_batches(unsigned index, leader_round_fn batch, void *arg)
{
    participant_serve(index, run_batches, &(struct batches){batch, arg});
}
