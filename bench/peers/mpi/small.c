/*
 * Runs the small programs of the `harm` suite. Each trial runs the command's `pattern`, with pieces
 * of work of `work` ns.
 */
#include "harness/participant/participant.h"
#include "patterns/patterns.h"

#include <string.h>

static uint64_t deadline;

/* The coarse clock costs a few ns to read, so it adds little even to a ping-pong. */
static bool is_last(uint64_t rounds)
{
    (void)rounds;
    return bench_clock(CLOCK_MONOTONIC_COARSE) >= deadline;
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    (void)arg;
    const char *name = protocol_find(trial->command, "pattern");
    if (name == NULL)
        participant_die("the load names no pattern");
    struct pattern_run run = {protocol_number(trial->command, "work", 0), is_last};
    deadline = trial->end - run.work_ns;
    participant_report(trial, "rounds", patterns_select(name)->run(&run));
}

int main(int argc, char **argv)
{
    /*
     * A spawned process has no arguments. It exits inside patterns_init(), before it would need
     * any.
     */
    int rank = patterns_init(strcmp(argv[argc - 1], "threads=1") == 0);
    participant_init(argc, argv);
    participant_serve((unsigned)rank, run_trial, NULL);
    patterns_finalize();
    return 0;
}
