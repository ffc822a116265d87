/* The `wait` suite: lull's events and word waits, against the fixed policies. */
#include "suites/patterns.h"
#include "suites/regret.h"

#define MAX_STREAM_TIME 1.3

/* Adds the other policies to the idle case, so that scripts/chart.py can show their CPU use. */
static void add_idle_policies(struct bench_case *spec)
{
    for (enum policy policy = 0; spec->regime->is_idle && policy < POLICY_COUNT; policy++) {
        if (policy != POLICY_FUTEX)
            case_add_subject(spec, regret_baseline(PRIMITIVE_EVENTS, policy));
    }
}

static void run_stream(void)
{
    run_case(&(struct bench_case){
        .name = "wait/stream",
        .regime = &REGIME_FREE,
        .participants = 2,
        .has_tail = true,
        .subjects = {{"waiter", "lull", .arguments = "kind=stream server=waiter"},
                     {"waiter with an event", "lull", .arguments = "kind=stream server=event"},
                     {"spin", "fixed", .arguments = "kind=stream server=spin"}},
        .figures = {
            {"without an event", "time", "waiter", "spin", .target = MAX_STREAM_TIME},
            {"with an event", "time", "waiter with an event", "spin", .target = MAX_STREAM_TIME}}});
}

void suite_wait(void)
{
    regret_run_regimes(PRIMITIVE_EVENTS, add_idle_policies);
    run_stream();
    patterns_run_waits();
}
