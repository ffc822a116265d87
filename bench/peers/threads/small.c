/* Runs the pattern that a trial's command names. */
#include "peers/threads/small.h"

void small_work(uint64_t ns)
{
    bench_work(ns * 3 / 2);
}

struct rounds {
    const struct small_pattern *pattern;
    const struct small_load *load;
};

static void run_round(void *arg, bool last)
{
    (void)last;
    const struct rounds *rounds = arg;
    small_work(rounds->load->gap_ns);
    rounds->pattern->round(rounds->load);
}

void small_time_rounds(struct participant_trial *trial, const struct small_pattern *pattern,
                       const struct small_load *load)
{
    leader_run(trial, run_round, &(struct rounds){pattern, load}, 1);
}

static void run_trial(struct participant_trial *trial, void *arg)
{
    const struct small_pattern *pattern = *(const struct small_pattern **)arg;
    while (pattern->name != NULL && !protocol_matches(trial->command, "pattern", pattern->name))
        pattern++;
    if (pattern->name == NULL)
        participant_die("unknown pattern: %s", trial->command);
    struct small_load load = {.work_ns = protocol_number(trial->command, "work", 0),
                              .gap_ns = protocol_number(trial->command, "gap", 0),
                              .size = (unsigned)protocol_number(trial->command, "size", 0)};
    uint64_t cpu = bench_clock(CLOCK_THREAD_CPUTIME_ID);
    (pattern->run != NULL ? pattern->run : small_time_rounds)(trial, pattern, &load);
    participant_report(trial, "main_cpu", bench_clock(CLOCK_THREAD_CPUTIME_ID) - cpu);
}

void small_serve(const struct small_pattern *patterns)
{
    participant_serve(participant_option("rank", 0), run_trial, (void *)&patterns);
}
