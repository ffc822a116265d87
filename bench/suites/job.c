#include "harness/trial.h"
#include "suites/regret.h"

#define LEAST_NEIGHBOUR_THROUGHPUT 0.98

enum {
    IDLE_RANKS = 8,
    NEIGHBOUR_TURN_MS = 200
};

/* The reference gets no command, so in its turn the neighbours have the machine to themselves. */
static bool watch_neighbours(const struct bench_case *owner, struct session *session,
                             json_t *metrics)
{
    bool rests = session->subject.launch == LAUNCH_RANKS;
    uint64_t work = regime_noise_work();
    uint64_t start = bench_now();
    if (!rests)
        bench_sleep_until(start + owner->turn_ns);
    else if (!session_play(session, owner, "rest", owner->turn_ns))
        return false;
    work = regime_noise_work() - work;
    turn_record(metrics, "neighbours", (double)work * BENCH_SECOND / (double)(bench_now() - start));
    if (rests)
        turn_record_cpu(session, metrics);
    return true;
}

void suite_job(void)
{
    regret_run_regimes(WAITING_JOB, NULL);
    case_run(&(struct bench_case){
        .name = "job/neighbours",
        .regime = &REGIME_CROWDED_NOISY,
        .parties = IDLE_RANKS,
        .turn = watch_neighbours,
        .turn_ns = NEIGHBOUR_TURN_MS * BENCH_MS,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS,
                      .arguments = "kind=job-at-rest traffic=1",
                      .settings = "8 ranks in lull_progress_until, after all-to-all traffic"},
                     {"no job", "reference", .parties = 1,
                      .arguments = "kind=clock clock=clock_gettime"}},
        .figures = {{"the neighbours' throughput", "neighbours", "lull", "no job",
                     .target = LEAST_NEIGHBOUR_THROUGHPUT}}});
}
