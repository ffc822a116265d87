/* The `scale` suite: the cost of many waiters on an engine, and of many sources, pools or worlds.
 */
#include "harness/trial.h"
#include "suites/suites.h"

#define MAX_IDLE_PERCENT 1.0
#define MAX_PERCENT_BESIDE_TIMER 10.0
#define MAX_TIMES_A_TENTH 15.0

enum {
    WAITER_TRIALS = 7
};

static bool measure_share(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_run(session, spec, "run", spec->trial_ns))
        return false;
    trial_record(metrics, "cpu",
                 100 * (double)session_aggregate(session, "process").max / (double)spec->trial_ns);
    return true;
}

static void run_waiters(const char *name, const char *arguments, double target)
{
    struct bench_case spec = {.regime = &REGIME_CROWDED,
                              .participants = 1,
                              .trial = measure_share,
                              .trial_ns = BENCH_SECOND,
                              .max_trials = WAITER_TRIALS,
                              .subjects = {{"1,000 waiters", "lull", .arguments = arguments}},
                              .figures = {{"CPU use", "cpu", "1,000 waiters", .target = target}}};
    case_set_name(&spec, "scale/waiters/%s", name);
    run_case(&spec);
}

/* Each trial has a new process, so that neither size reuses memory that is already mapped. */
static bool measure_time(const struct bench_case *spec, struct session *session, json_t *metrics)
{
    if (!session_stop(session) || !session_start(session) ||
        !session_run(session, spec, "run", spec->trial_ns))
        return false;
    trial_record(metrics, "time", (double)session_aggregate(session, "process").max);
    return true;
}

static void run_growth(const char *type, unsigned count)
{
    char many[PROTOCOL_LINE_BYTES] = "";
    char few[PROTOCOL_LINE_BYTES] = "";
    bench_append(many, sizeof many, "kind=growth type=%s count=%u", type, count);
    bench_append(few, sizeof few, "kind=growth type=%s count=%u", type, count / 10);
    struct bench_case spec = {
        .regime = &REGIME_CROWDED,
        .participants = 1,
        .trial = measure_time,
        .remark = "the time is CPU time, to create the objects and destroy them.",
        .subjects = {{"many", "lull", .arguments = many}, {"a tenth", "lull", .arguments = few}},
        .figures = {{"ten times as many", "time", "many", "a tenth", .target = MAX_TIMES_A_TENTH}}};
    case_set_name(&spec, "scale/%s", type);
    run_case(&spec);
}

void suite_scale(void)
{
    run_waiters("idle", "kind=engine-waiters waiters=1000", MAX_IDLE_PERCENT);
    run_waiters("timer", "kind=engine-waiters waiters=1000 timer-ns=1000000",
                MAX_PERCENT_BESIDE_TIMER);
    run_growth("sources", 10000);
    run_growth("pools", 1000);
    run_growth("worlds", 10000);
}
