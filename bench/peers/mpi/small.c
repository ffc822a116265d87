/* The harm suite's small programs. Each turn runs the load's `pattern` with pieces of `work` ns. */
#include "harness/participant/participant.h"
#include "patterns/patterns.h"

#include <string.h>

static uint64_t deadline;

/* The coarse clock costs a few ns, so it hardly dilutes even a ping-pong. */
static bool is_last(uint64_t rounds)
{
    (void)rounds;
    return bench_clock(CLOCK_MONOTONIC_COARSE) >= deadline;
}

static void play(struct party_turn *turn, void *arg)
{
    (void)arg;
    const char *name = words_find(turn->command, "pattern");
    if (name == NULL)
        party_die("the load names no pattern");
    struct pattern_run run = {words_number(turn->command, "work", 0), is_last};
    deadline = turn->end - run.work_ns;
    party_report(turn, "rounds", patterns_select(name)->run(&run));
}

int main(int argc, char **argv)
{
    /* A spawned process has no arguments, and never gets as far as the harness. */
    int rank = patterns_init(strcmp(argv[argc - 1], "threads=1") == 0);
    party_init(argc, argv);
    party_serve((unsigned)rank, play, NULL);
    patterns_finalize();
    return 0;
}
