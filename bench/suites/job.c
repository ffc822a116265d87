/*
 * The `job` suite: messages between ranks against the fixed policies, and the cost of an idle job.
 */
#include "harness/trial.h"
#include "suites/regret.h"

#define MIN_NEIGHBOUR_THROUGHPUT 0.98

enum {
    IDLE_RANKS = 8,
    NEIGHBOUR_TRIAL_MS = 200
};

/*
 * Measures the neighbours' throughput. The reference subject gets no command, so during its trial
 * the neighbours have the machine to themselves.
 */
static bool measure_neighbours(const struct bench_case *spec, struct session *session,
                               json_t *metrics)
{
    bool is_job = session->subject.launch == LAUNCH_RANKS;
    uint64_t work = regime_noise_work();
    uint64_t start = bench_now();
    if (!is_job)
        bench_sleep_until(start + spec->trial_ns);
    else if (!session_run(session, spec, "wait", spec->trial_ns))
        return false;
    work = regime_noise_work() - work;
    trial_record(metrics, "neighbours",
                 (double)work * BENCH_SECOND / (double)(bench_now() - start));
    if (is_job)
        trial_record_cpu(session, metrics);
    return true;
}

void suite_job(void)
{
    regret_run_regimes(PRIMITIVE_JOB, NULL);
    run_case(&(struct bench_case){
        .name = "job/neighbours",
        .regime = &REGIME_CROWDED_NOISY,
        .participants = IDLE_RANKS,
        .trial = measure_neighbours,
        .trial_ns = NEIGHBOUR_TRIAL_MS * BENCH_MS,
        .subjects = {{"lull", "lull", .launch = LAUNCH_RANKS,
                      .arguments = "kind=job-idle traffic=1",
                      .settings = "8 ranks in lull_progress_until, after all-to-all traffic"},
                     {"no job", "reference", .participants = 1,
                      .arguments = "kind=clock clock=clock_gettime"}},
        .figures = {{"the neighbours' throughput", "neighbours", "lull", "no job",
                     .target = MIN_NEIGHBOUR_THROUGHPUT}}});
}
